//! `${NAME}` and `${NAME:default}`.

pub fn has_placeholder(text: &str) -> bool {
    text.contains("${")
}

/// Replaces each placeholder with what `lookup` finds. A value is never expanded again.
///
/// Errors name the variable and never quote `text`, which may hold a password.
pub fn expand_placeholders(text: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, inside)) = rest.split_once("${") {
        let (placeholder, after) = inside
            .split_once('}')
            .ok_or("a placeholder is not closed; write `${NAME}` or `${NAME:default}`")?;
        let (name, default) = match placeholder.split_once(':') {
            // The shell's `${NAME:-default}` works too. A lone `-` is the cron that disables a job.
            Some((name, default)) => {
                (name, Some(default.strip_prefix('-').filter(|rest| !rest.is_empty()).unwrap_or(default)))
            }
            None => (placeholder, None),
        };
        let name = name.trim();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
            return Err(
                "a placeholder needs the name of an environment variable, as in `${REPORT_CRON}`".to_owned()
            );
        }
        if has_placeholder(placeholder) {
            return Err(format!("placeholders do not nest; give `{name}` a plain default"));
        }
        // Container tools pass a variable that was not set on as an empty one.
        let value = lookup(name).filter(|value| !value.is_empty());
        let value = value.as_deref().or(default).ok_or_else(|| {
            format!("the environment variable `{name}` is not set, or is empty; set it, or give a default with `${{{name}:default}}`")
        })?;
        expanded.extend([before, value]);
        rest = after;
    }
    Ok(expanded + rest)
}
