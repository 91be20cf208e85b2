//! Messages as plain text of a bounded size. Unlike a conversation with calls in it, any model
//! accepts that, and it can be cut anywhere.

use crate::conversation::Message;

const GAP: &str = "\n[…]\n";
/// Entries are not cut shorter than this. Past it the middle of the transcript goes instead.
const LEAST_ENTRY_BYTES: usize = 160;
/// What a user said, and an earlier summary, get this many times the room of a step's parts.
const USER_WEIGHT: usize = 16;

pub(super) fn render(messages: &[Message], most: usize) -> String {
    let mut entries: Vec<(&str, &str, usize)> = Vec::new();
    for message in messages {
        match message {
            Message::User(text) => entries.push(("user", text, USER_WEIGHT)),
            Message::Assistant(reply) => {
                entries.extend(Some(("agent", reply.text.as_str(), 1)).filter(|_| !reply.text.is_empty()));
                entries.extend(reply.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str(), 1)));
            }
            Message::ToolResult { text, is_error, .. } => {
                entries.push((if *is_error { "error" } else { "result" }, text, 1));
            }
        }
    }
    let size = |share: usize| -> usize {
        let sizes = entries.iter().map(|(label, text, weight)| label.len() + 4 + text.len().min(share * weight));
        sizes.sum()
    };
    let share = largest(most, |share| size(share) <= most).max(LEAST_ENTRY_BYTES);
    let entries = entries.iter().map(|(label, text, weight)| format!("{label}: {}\n\n", clip(text, share * weight)));
    clip(&entries.collect::<String>(), most)
}

/// The size to which texts must be cut to fit in `most` together. Short ones leave their room to long ones.
pub(super) fn fair_share(sizes: impl Iterator<Item = usize> + Clone, most: usize) -> usize {
    largest(most, |share| sizes.clone().map(|size| size.min(share)).sum::<usize>() <= most)
}

/// The largest number up to `most` that fits, or 0.
fn largest(most: usize, fits: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, most);
    while low < high {
        let middle = low + (high - low).div_ceil(2);
        if fits(middle) { low = middle } else { high = middle - 1 }
    }
    low
}

/// Cuts out the middle, since a command's output tends to begin and end with what matters.
pub(super) fn clip(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let half = most.saturating_sub(GAP.len()) / 2;
    let (head, tail) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
    format!("{}{GAP}{}", &text[..head], &text[tail..])
}
