//! `?` for a value, on every database.

use super::SqlValue;

pub(crate) fn marks(count: usize) -> String {
    vec!["?"; count].join(", ")
}

/// Turns each `?` into PostgreSQL's `$n`. A prepared statement is cached by its text and keeps the
/// types of its first values, so the text names the types, and a null, which has none, is written out.
pub(super) fn numbered(sql: &str, values: &[SqlValue]) -> String {
    let mut text = String::with_capacity(sql.len() + 10 * values.len());
    let (mut values, mut number, mut closer) = (values.iter(), 0, None);
    for (offset, character) in sql.char_indices() {
        match (closer, character) {
            (None, '?') if let Some(value) = values.next() => {
                let cast = match value {
                    SqlValue::Null => {
                        text.push_str("NULL");
                        continue;
                    }
                    SqlValue::Bool(_) => "bool",
                    SqlValue::Int(_) => "int8",
                    SqlValue::Float(_) => "float8",
                    SqlValue::Text(_) => "text",
                    SqlValue::Bytes(_) => "bytea",
                };
                number += 1;
                text.push_str(&format!("${number}::{cast}"));
                continue;
            }
            (None, '\'' | '"') => closer = Some(character),
            (None, '-') if sql[offset..].starts_with("--") => closer = Some('\n'),
            (None, '/') if sql[offset..].starts_with("/*") => closer = Some('/'),
            (Some('/'), '/') if !sql[..offset].ends_with('*') => {}
            (Some(wanted), _) if wanted == character => closer = None,
            _ => {}
        }
        text.push(character);
    }
    text
}

#[cfg(test)]
mod tests {
    use crate::sql::values;

    #[test]
    fn only_question_marks_in_code_become_parameters() {
        let sql = "SELECT ?, 'it''s?', \"a?\" -- b's ?\n, /* c/d? */ ?, ?";
        let expected = "SELECT $1::int8, 'it''s?', \"a?\" -- b's ?\n, /* c/d? */ NULL, $2::text";
        assert_eq!(super::numbered(sql, &values![1, None::<i64>, "x"]), expected);
    }
}
