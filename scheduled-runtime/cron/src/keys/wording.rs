//! Pieces of error messages.

/// Users' text in backticks: on one line, and cut short if it is long.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 200;
    let mut shown = String::from("`");
    for character in text.chars().take(LONGEST) {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    if text.chars().nth(LONGEST).is_some() {
        shown.push('…');
    }
    shown + "`"
}

/// The name that `wrong` most likely misspells. Letter case and separators do not count.
pub fn nearest<'a>(wrong: &str, names: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let bare = |name: &str| -> String {
        name.chars().take(200).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
    };
    let wrong = bare(wrong);
    let scored = names
        .iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&wrong, &bare(name.as_ref())), name.as_ref()));
    scored.filter(|(score, _)| *score >= 0.65).min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, name)| name)
}

/// Offers the nearest name, or else lists the names.
pub fn did_you_mean(wrong: &str, names: &[impl AsRef<str>]) -> String {
    const MOST_LISTED: usize = 30;
    if let Some(name) = nearest(wrong, names) {
        return format!("did you mean {}?", quoted(name));
    }
    let listed: Vec<String> = names.iter().take(MOST_LISTED).map(|name| quoted(name.as_ref())).collect();
    match names.len() {
        0 => "there are none".to_owned(),
        1..=MOST_LISTED => format!("the choices are {}", listed.join(", ")),
        _ => format!("the choices include {}", listed.join(", ")),
    }
}
