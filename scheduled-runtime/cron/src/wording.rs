//! Pieces of error messages.

/// Escapes what could forge a log line or drive a terminal.
pub fn one_line(text: &impl std::fmt::Display) -> String {
    let mut line = String::new();
    for character in text.to_string().chars() {
        match character {
            '"' | '\'' | '\\' => line.push(character),
            _ => line.extend(character.escape_debug()),
        }
    }
    line
}

/// Users' text in backticks: on one line, and cut short if it is long.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 200;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("`{}…`", one_line(&&text[..end])),
        None => format!("`{}`", one_line(&text)),
    }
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
