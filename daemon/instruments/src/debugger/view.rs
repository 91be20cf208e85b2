//! Describes a stopped thread: where it is, its stack and its variables.

use std::path::Path;

use grinta_policy::Masker;
use serde_json::{Value, json};

use super::client::Client;
use crate::{Error, Surroundings, source, text};

/// A stack shows this many frames, and says if there are more.
const MAX_FRAMES: usize = 50;
/// A listing shows this many variables, and counts the rest.
const MAX_VARIABLES: usize = 60;
/// A longer name, value or source line is cut.
const VALUE_BYTES: usize = 200;
/// A longer result of `evaluate` is cut.
const EVALUATED_BYTES: usize = 8000;
/// Source lines shown on each side of the current one.
const CONTEXT_LINES: usize = 3;

pub(super) struct View<'a> {
    pub client: &'a Client,
    pub thread: i64,
    pub surroundings: Surroundings,
    pub masker: Masker,
}

impl View<'_> {
    /// Says why the thread stopped and where, with the source and the locals there.
    pub async fn describe_stop(&self, reason: &str) -> Result<String, Error> {
        let frames = self.frames(MAX_FRAMES).await?;
        // A crash is often inside a library, and the frame worth showing is the project's own.
        let is_own = |frame: &Value| path(frame).is_some_and(|path| path.starts_with(&self.surroundings.workspace));
        let is_crash = reason.starts_with("exception") || reason.starts_with("signal");
        let index = frames.iter().position(is_own).filter(|_| is_crash).unwrap_or(0);
        let reason = self.clip(reason, EVALUATED_BYTES);
        let Some(frame) = frames.get(index) else { return Ok(format!("Stopped ({reason}), with no stack.")) };
        let caller = if index > 0 { format!(", frame {index}") } else { String::new() };
        let locals = self.locals(frame).await.unwrap_or_else(|error| error.to_string());
        Ok(format!(
            "Stopped ({reason}) in {}{caller}{}\nLocals:\n{locals}",
            self.place(frame),
            self.excerpt(frame).await
        ))
    }

    pub async fn stack(&self) -> Result<String, Error> {
        let frames = self.frames(MAX_FRAMES + 1).await?;
        let lines = frames.iter().enumerate().map(|(index, frame)| match index {
            MAX_FRAMES.. => "… and more".to_owned(),
            _ => format!("#{index} {}", self.place(frame)),
        });
        Ok(lines.take(MAX_FRAMES + 1).collect::<Vec<_>>().join("\n"))
    }

    pub async fn scopes(&self, frame: usize) -> Result<String, Error> {
        let scopes = self.scopes_of(&self.frame(frame).await?).await?;
        let lines = scopes.iter().map(|scope| format!("{}{}", self.field(scope, "name"), reference(scope)));
        Ok(text::list(lines, MAX_VARIABLES))
    }

    pub async fn variables(&self, frame: usize, reference: Option<i64>) -> Result<String, Error> {
        match reference.filter(|&reference| reference > 0) {
            Some(reference) => Ok(self.listing(&self.children(&reference.into()).await?)),
            None => self.locals(&self.frame(frame).await?).await,
        }
    }

    pub async fn evaluate(&self, frame: usize, expression: &str, context: &str) -> Result<String, Error> {
        let arguments =
            json!({"expression": expression, "frameId": self.frame(frame).await?["id"], "context": context});
        let body = self.client.request("evaluate", arguments).await?;
        let value = body["result"].as_str().filter(|value| !value.is_empty()).unwrap_or("(no value)");
        Ok(format!("{}{}", self.clip(value, EVALUATED_BYTES), reference(&body)))
    }

    async fn frames(&self, levels: usize) -> Result<Vec<Value>, Error> {
        let body = self.client.request("stackTrace", json!({"threadId": self.thread, "levels": levels})).await?;
        Ok(array(body, "stackFrames"))
    }

    async fn frame(&self, index: usize) -> Result<Value, Error> {
        let frames = self.frames(index.min(MAX_FRAMES) + 1).await?;
        frames.into_iter().nth(index).ok_or_else(|| Error::failed(format!("there is no frame {index}; see `stack`")))
    }

    async fn scopes_of(&self, frame: &Value) -> Result<Vec<Value>, Error> {
        Ok(array(self.client.request("scopes", json!({"frameId": frame["id"]})).await?, "scopes"))
    }

    async fn children(&self, reference: &Value) -> Result<Vec<Value>, Error> {
        Ok(array(self.client.request("variables", json!({"variablesReference": reference})).await?, "variables"))
    }

    /// Lists the scopes that the adapter calls arguments or locals, or else its first.
    async fn locals(&self, frame: &Value) -> Result<String, Error> {
        let scopes = self.scopes_of(frame).await?;
        let is_local = |scope: &Value| matches!(scope["presentationHint"].as_str(), Some("arguments" | "locals"));
        let unnamed =
            scopes.first().filter(|first| first["presentationHint"].is_null() && !scopes.iter().any(is_local));
        let mut variables = Vec::new();
        for scope in scopes.iter().filter(|scope| is_local(scope)).chain(unnamed) {
            variables.extend(self.children(&scope["variablesReference"]).await?);
        }
        Ok(self.listing(&variables))
    }

    fn listing(&self, variables: &[Value]) -> String {
        let line = |variable: &Value| {
            let kind = Some(self.field(variable, "type")).filter(|kind| !kind.is_empty());
            let kind = kind.map(|kind| format!(": {kind}")).unwrap_or_default();
            let name = self.field(variable, "name");
            let value = self.field(variable, "value");
            format!("  {name}{kind} = {value}{}", reference(variable))
        };
        if variables.is_empty() { "  (none)".to_owned() } else { text::list(variables.iter().map(line), MAX_VARIABLES) }
    }

    fn place(&self, frame: &Value) -> String {
        let name = self.field(frame, "name");
        match path(frame) {
            Some(path) => format!("{name} at {}:{}", self.surroundings.shorten(path), frame["line"]),
            None => format!("{name} (no source)"),
        }
    }

    async fn excerpt(&self, frame: &Value) -> String {
        let Some(path) = path(frame) else { return String::new() };
        let Some(current) = frame["line"].as_u64() else { return String::new() };
        let source = source::read(&self.surroundings.workspace.join(path)).await.unwrap_or_default();
        let near = (1..).zip(source.lines()).filter(|(number, _)| current.abs_diff(*number) <= CONTEXT_LINES as u64);
        near.map(|(number, line)| {
            format!("\n{} {number:>4}  {}", if number == current { '>' } else { ' ' }, self.clip(line, VALUE_BYTES))
        })
        .collect()
    }

    fn field(&self, object: &Value, key: &str) -> String {
        self.clip(object[key].as_str().unwrap_or_default(), VALUE_BYTES).replace('\n', " ")
    }

    fn clip(&self, value: &str, limit: usize) -> String {
        text::head(&self.masker.mask(value), limit).into_owned()
    }
}

fn path(frame: &Value) -> Option<&Path> {
    frame["source"]["path"].as_str().map(Path::new)
}

fn reference(object: &Value) -> String {
    let reference = object["variablesReference"].as_i64().filter(|&reference| reference > 0);
    reference.map(|reference| format!(" [reference {reference}]")).unwrap_or_default()
}

fn array(body: Value, key: &str) -> Vec<Value> {
    body[key].as_array().cloned().unwrap_or_default()
}
