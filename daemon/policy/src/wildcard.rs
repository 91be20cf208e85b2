//! Matches text against a pattern in which `*` is any text and `?` any one byte.

pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut p, mut t, mut last_star) = (0, 0, None);
    while t < text.len() {
        match (pattern.get(p), last_star) {
            (Some(b'*'), _) => {
                p += 1;
                last_star = Some((p, t));
            }
            (Some(&byte), _) if byte == b'?' || byte == text[t] => (p, t) = (p + 1, t + 1),
            (_, Some((after_star, tried))) => {
                (p, t) = (after_star, tried + 1);
                last_star = Some((p, t));
            }
            (_, None) => return false,
        }
    }
    pattern[p..].iter().all(|&byte| byte == b'*')
}

/// Whether a shell would expand `pattern` to the file name `name`. A bracket is taken to match anything.
pub(crate) fn expands_to(pattern: &str, name: &str) -> bool {
    if name.starts_with('.') && !pattern.starts_with('.') {
        return false;
    }
    match (pattern.find('['), pattern.rfind(']')) {
        (Some(open), Some(close)) if open < close => {
            matches(&format!("{}?*{}", &pattern[..open], &pattern[close + 1..]), name)
        }
        _ => matches(pattern, name),
    }
}

/// Whether `word` is in a list separated by spaces.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word || (entry.contains('*') && matches(entry, word)))
}
