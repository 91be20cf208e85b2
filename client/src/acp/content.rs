//! Conversions between ACP's content blocks and errors, and Grinta's own.

use agent_client_protocol::ErrorCode;
use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource, ToolCallContent};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use grinta_proto::v1::Attachment;
use percent_encoding::percent_decode_str;

use crate::error::{Error, Exit, Result};
use crate::output::for_this_daemon;
use crate::pictures::check_limits;

/// Turns a prompt into one message: its text, with links where they stand and attached files after it, and its pictures.
pub(super) fn message(blocks: &[ContentBlock]) -> Result<(String, Vec<Attachment>)> {
    let mut pictures = Vec::new();
    let mut text = String::new();
    let mut attached = String::new();
    let unreadable = || Error::usage("Grinta takes only text and pictures in a prompt").hint("remove the attachment");
    for block in blocks {
        match block {
            ContentBlock::Text(block) => text += &block.text,
            ContentBlock::ResourceLink(link) => text += &format!("[{}]({})", link.name, link.uri),
            ContentBlock::Image(image) => pictures.push(picture(image.uri.as_deref(), &image.data)?),
            ContentBlock::Resource(embedded) => match &embedded.resource {
                EmbeddedResourceResource::TextResourceContents(file) => {
                    text += &format!("<{}>", file.uri);
                    attached += &format!("\n\n{}:\n{}", file.uri, fenced("", &file.text));
                }
                EmbeddedResourceResource::BlobResourceContents(file)
                    if file.mime_type.as_ref().is_some_and(|kind| kind.starts_with("image/")) =>
                {
                    pictures.push(picture(Some(&file.uri), &file.blob)?);
                }
                _ => return Err(unreadable()),
            },
            _ => return Err(unreadable()),
        }
    }
    check_limits(&pictures)?;
    Ok((text + &attached, pictures))
}

/// Decodes a picture of a prompt, and names it after its file if it has one.
fn picture(uri: Option<&str>, base64: &str) -> Result<Attachment> {
    let data = BASE64_STANDARD.decode(base64.replace(char::is_whitespace, "")).map_err(|error| {
        Error::usage(format!("a picture of the prompt is not valid Base64: {error}")).hint("attach it again")
    })?;
    let file = uri.filter(|uri| uri.starts_with("file:")).and_then(|uri| uri.rsplit('/').next());
    Ok(Attachment { name: percent_decode_str(file.unwrap_or_default()).decode_utf8_lossy().into_owned(), data })
}

/// Puts text in a code block, unless it is empty. Editors render a call's content as Markdown, and output must stay
/// text there.
pub(super) fn code(language: &str, text: &str) -> Option<ToolCallContent> {
    (!text.is_empty()).then(|| fenced(language, text).into())
}

/// Puts text between fences that are longer than any run of backticks in it.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Turns an error into the one that answers an editor's request.
pub(super) fn protocol_error(error: &Error) -> agent_client_protocol::Error {
    let code = if error.exit == Exit::USAGE { ErrorCode::INVALID_PARAMS } else { ErrorCode::INTERNAL_ERROR };
    let error = Error { hint: error.hint.as_deref().map(for_this_daemon), ..error.clone() };
    agent_client_protocol::Error::new(code, error.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_attached_file_cannot_close_its_own_fence() {
        let blocks = json!([
            {"type": "text", "text": "Explain "},
            {"type": "resource", "resource": {"uri": "file:///a.md", "text": "```sh\nls\n```\n"}},
        ]);
        let blocks: Vec<ContentBlock> = serde_json::from_value(blocks).unwrap();
        assert_eq!(message(&blocks).unwrap().0, "Explain <file:///a.md>\n\nfile:///a.md:\n````\n```sh\nls\n```\n````");
    }
}
