//! The content of a server's answer, as text and pictures.

use rmcp::model::CallToolResult;
use serde_json::Value;

/// Returns the text of a call's result, and adds its pictures to `pictures`, in Base64.
pub(super) fn of_call(result: &CallToolResult, pictures: &mut Vec<String>) -> String {
    if result.content.is_empty() {
        return result.structured_content.as_ref().map_or("(no content)".to_owned(), Value::to_string);
    }
    let others = blocks(result).filter(|block| !take_picture(block, pictures));
    others.map(|block| describe(&block)).collect::<Vec<_>>().join("\n")
}

/// Returns the text of a prompt that has been fetched.
pub(super) fn of_prompt(result: &CallToolResult) -> String {
    blocks(result).map(|block| describe(&block)).collect::<Vec<_>>().join("\n\n")
}

fn blocks(result: &CallToolResult) -> impl Iterator<Item = Value> {
    result.content.iter().filter_map(|block| serde_json::to_value(block).ok())
}

/// Adds a content block's data to `pictures` if it is a picture, and says whether it was.
fn take_picture(block: &Value, pictures: &mut Vec<String>) -> bool {
    let resource = block.get("resource").unwrap_or(block);
    let is_picture = resource["mimeType"].as_str().is_some_and(|kind| kind.starts_with("image/"));
    let data = resource["data"].as_str().or(resource["blob"].as_str()).filter(|_| is_picture);
    pictures.extend(data.map(str::to_owned));
    data.is_some()
}

/// Returns a content block's text. Any other block is named rather than passed on.
fn describe(block: &Value) -> String {
    let resource = block.get("resource").unwrap_or(block);
    if let Some(text) = resource["text"].as_str() {
        return text.to_owned();
    }
    let words = [&block["type"], &resource["mimeType"], &resource["uri"]].into_iter().filter_map(Value::as_str);
    format!("[{}, not shown]", words.collect::<Vec<_>>().join(" "))
}
