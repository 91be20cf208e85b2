//! `web_fetch`: a web page as Markdown.
//!
//! The daemon makes the request itself, so no sandbox holds it. Invariant: each address is judged before its name is
//! looked up, a redirect's as much as the call's own, and is then reached only as [`route`] allows.

mod download;
#[cfg(test)]
mod fuzz;
mod html;
mod measure;
mod route;
mod text;

use std::time::Duration;

use grinta_engine::{Assessment, CallKind, CallResult, CallStatus, Settings};
use grinta_policy::{Decision, Mode};
use reqwest::header::LOCATION;
use reqwest::{Response, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};
use url::Url;

use self::route::Address;
use super::output::first_page;
use super::{Call, Judging, MARGIN, Tool, ToolError};

/// All the requests of one call have this long between them.
const TIMEOUT: Duration = Duration::from_secs(30);
/// A call fails at the next redirect after this many.
const MAX_REDIRECTS: usize = 10;
/// The model is shown this much of the page that comes with an error.
const ERROR_PAGE_BYTES: usize = 2000;

pub struct WebFetch;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    url: String,
}

/// Where the requests of a call have ended.
enum Arrival {
    Page(Url, Response),
    /// A rule or a limit of the network stands in the way, as this text says.
    Refused(String),
}

impl Tool for WebFetch {
    const NAME: &str = "web_fetch";
    const KIND: CallKind = CallKind::Fetch;
    const DESCRIPTION: &str = "Fetch a web page as Markdown.";
    /// Claude's models say in `prompt` what they want from the page. They get all of it, which answers that too.
    const UNLISTED: &[&str] = &["prompt"];

    type Arguments = Arguments;

    fn assess(arguments: Arguments, judging: &Judging) -> Result<Assessment, ToolError> {
        let address = Address::parse(&arguments.url)?;
        let verdict = address.judge(judging.context, judging.policy());
        let assessment = judging.describe(address.url.as_str(), verdict, TIMEOUT + MARGIN);
        Ok(Assessment { destructive: false, ..assessment })
    }

    async fn run(arguments: Arguments, call: &Call) -> Result<CallResult, ToolError> {
        let interrupted = || CallResult::new(CallStatus::Interrupted, "");
        let fetched = call.cancel.run_until_cancelled(fetch(Address::parse(&arguments.url)?, call)).await;
        Ok(fetched.transpose()?.flatten().unwrap_or_else(interrupted))
    }
}

/// Returns `None` if the call is cancelled.
async fn fetch(address: Address, call: &Call) -> Result<Option<CallResult>, ToolError> {
    let deadline = Instant::now() + TIMEOUT;
    let late = format!("Error: {} did not answer within {} s.", address.url, TIMEOUT.as_secs());
    let (url, response) = match timeout_at(deadline, arrive(address, call)).await.map_err(|_| late)?? {
        Arrival::Page(url, response) => (url, response),
        Arrival::Refused(why) => {
            return Ok(Some(CallResult::new(CallStatus::Refused, call.context.secrets.mask(&why))));
        }
    };

    let status = response.status();
    let body = download::body(response, deadline).await;
    let page = call.look(move |call| {
        let text = body.and_then(|body| text::of(&body, &url, &|| call.cancel.is_cancelled()));
        match text {
            Ok(text) if status.is_success() => Ok(call.context.secrets.mask(&format!("[{url}]\n{text}"))),
            Err(why) if status.is_success() => Err(format!("Error: {url} is not shown: {why}.")),
            text => {
                let text = call.context.secrets.mask(&text.unwrap_or_default());
                Err(format!("Error: {url} answered {status}.\n{}", grinta_policy::text::head(&text, ERROR_PAGE_BYTES)))
            }
        }
    });
    let Some(page) = page.await.transpose()? else { return Ok(None) };
    Ok(Some(CallResult::new(CallStatus::Ok, first_page(&page, call).await)))
}

/// Makes the request, and follows the redirects that would need no approval as calls of their own.
async fn arrive(mut address: Address, call: &Call) -> Result<Arrival, ToolError> {
    // The call itself has been allowed, whatever the mode. It matters again only for another host.
    let policy = call.look(|call| call.context.policy(&Settings { mode: Mode::Agent, ..call.settings.clone() }));
    let policy = policy.await.ok_or("The call was cancelled.")?;
    let approved = address.target();

    for _ in 0..=MAX_REDIRECTS {
        let addresses = address.look_up().await;
        if let Some(why) = address.objection(addresses.as_deref().unwrap_or_default(), &policy)? {
            return Ok(Arrival::Refused(format!("{} was not fetched: {why}.", address.url)));
        }
        let response = download::request(&address.url, addresses, &call.context).await?;
        let Some(next) = redirect(&address.url, &response)? else { return Ok(Arrival::Page(address.url, response)) };

        let not_followed = |why: &str| Arrival::Refused(format!("{} redirects to {}, {why}.", address.url, next.url));
        if let Some(why) = address.objection_to_redirect(&next) {
            return Ok(not_followed(&format!("which was not fetched: {why}")));
        }
        if next.target() != approved {
            let judged = next.clone();
            let policy = policy.clone();
            let verdict = call.look(move |call| judged.judge(&call.context, &policy)).await;
            let verdict = verdict.ok_or("The call was cancelled.")?;
            match verdict.decision {
                Decision::Run if call.settings.mode == Mode::Agent => {}
                Decision::Run | Decision::Ask => return Ok(not_followed("which needs approval. To ask, fetch that")),
                Decision::Refuse => return Ok(not_followed(&format!("which is refused: {}", verdict.reasons[0]))),
            }
        }
        address = next;
    }
    Err(format!("Error: there were more than {MAX_REDIRECTS} redirects. The last was to {}.", address.url))
}

/// Returns where the `response` from `url` sends its client, if it sends it anywhere.
fn redirect(url: &Url, response: &Response) -> Result<Option<Address>, ToolError> {
    let status = response.status();
    let location = response.headers().get(LOCATION);
    let Some(location) = location.filter(|_| status.is_redirection() && status != StatusCode::NOT_MODIFIED) else {
        return Ok(None);
    };
    let next = url.join(&String::from_utf8_lossy(location.as_bytes())).map_err(|error| error.to_string());
    let next = next.and_then(Address::of);
    next.map(Some).map_err(|why| format!("Error: {url} redirects to an address that cannot be fetched: {why}."))
}
