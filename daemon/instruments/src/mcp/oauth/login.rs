//! A person's login at a server, by the authorization code flow with PKCE.
//!
//! It has two halves, and between them the person visits a page with any browser on any machine. Nothing is stored
//! before the end, so a login that is given up or cut short leaves the earlier one as it was.

use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationCallback, AuthorizationManager, AuthorizationMetadata, OAuthClientConfig,
};
use serde_json::{Value, json};
use tokio::time::timeout;
use url::Url;

use super::record::{Client, Grant, Record, Tokens};
use super::web::require_private;
use super::{Account, Denial};
use crate::mcp::ServerConfig;
use crate::mcp::connection::START_TIMEOUT;
use crate::mcp::fault::{Fault, causes};
use crate::mcp::handshake::{Address, LastRevision};
use crate::{Error, Surroundings, text};

/// A login that waits for the person.
pub struct Login {
    /// The page for the person to visit.
    pub page: String,
    /// The `state` that the browser will bring back, by which the right visit is told from any other.
    pub state: String,
    account: Account,
    manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    client: Client,
    resource: String,
    scopes: Vec<String>,
}

impl Login {
    /// Finds the server's authorization server, and registers with it unless `config` names a client. The browser will
    /// be sent to `redirect` at the end.
    pub async fn begin(
        account: Account,
        config: &ServerConfig,
        surroundings: &Surroundings,
        redirect: &str,
    ) -> Result<Self, Error> {
        let earlier = account.read().await?;
        let challenge = probe(&account, config, surroundings).await?.or(earlier.challenge.clone());
        let web = Arc::new(account.web.clone());
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(account.url.as_str(), web).await.map_err(failed)?;
        let header = challenge.as_deref().filter(|header| !header.is_empty());
        let found = manager.resolve_metadata_from_challenge(header).await.map_err(failed)?;
        if challenge.is_none() && !found.source.is_discovered() {
            return Err(Error::failed("it asks for no login, and names no authorization server"));
        }
        let metadata = found.metadata;
        manager.set_metadata(metadata.clone());

        let expand = |value: &String| config.expand(value, surroundings);
        let client_id = config.oauth.client_id.as_ref().map(expand).transpose()?;
        let secret = config.oauth.client_secret.as_ref().map(expand).transpose()?;
        let is_same_issuer = earlier.issuer.as_ref().is_none_or(|issuer| *issuer == issuer_of(&metadata));
        if secret.is_some() && !is_same_issuer {
            return Err(Error::failed(format!(
                "it now names another authorization server, {}, which would be sent `oauth.client_secret`; if that \
                 is right, log out first",
                issuer_of(&metadata)
            )));
        }

        let mut scopes = config.oauth.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
            let missed: Vec<_> =
                earlier.scopes.into_iter().filter(|it| is_same_issuer && !scopes.contains(it)).collect();
            scopes.extend(missed);
        }
        let names: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let registered = match client_id {
            Some(id) => {
                let mut client = OAuthClientConfig::new(id, redirect);
                client.client_secret = secret;
                manager.configure_client(client.clone()).map_err(failed)?;
                client
            }
            None => manager.register_client("Grinta", redirect, &names).await.map_err(|error| {
                let advice = "register a client with its makers, and give that as `oauth.client_id` in the config";
                failed(error).reworded(|cause| format!("{cause}; {advice}"))
            })?,
        };

        let page = manager.get_authorization_url(&names).await.map_err(failed)?;
        let page = Url::parse(&page).map_err(|error| failed(error.into()))?;
        require_private(&page)?;
        let methods = metadata.additional_fields.get("token_endpoint_auth_methods_supported");
        let takes = |method: &str| methods.and_then(Value::as_array).is_some_and(|all| all.contains(&method.into()));
        let posts_secret = takes("client_secret_post") && !takes("client_secret_basic");
        Ok(Self {
            client: Client { id: registered.client_id, secret: registered.client_secret, posts_secret },
            state: parameter(&page, "state").unwrap_or_default(),
            resource: parameter(&page, "resource").unwrap_or_else(|| account.url.to_string()),
            page: page.into(),
            account,
            manager,
            metadata,
            scopes,
        })
    }

    /// Exchanges the code in `landing`, the URL that the browser was sent to, for tokens and stores them.
    pub async fn finish(self, landing: &str) -> Result<(), Error> {
        let url = Url::parse(landing.trim()).ok().filter(|url| parameter(url, "state").as_ref() == Some(&self.state));
        let url = url.ok_or_else(|| Error::failed("that address is not the end of this login"))?;
        if let Some(code) = parameter(&url, "error") {
            let is_from_issuer = parameter(&url, "iss").is_none_or(|issuer| Some(issuer) == self.metadata.issuer);
            let said = parameter(&url, "error_description").map_or(code.clone(), |said| format!("{code}: {said}"));
            let said = if is_from_issuer { text::head(&said, 300) } else { "the answer is another server's".into() };
            return Err(Error::failed(format!("the login was refused: {said}")));
        }

        let callback = AuthorizationCallback::from_redirect_url(url.as_str()).map_err(failed)?;
        let exchange =
            self.manager.exchange_code_for_token_with_issuer(&callback.code, &self.state, callback.issuer.as_deref());
        let tokens = Tokens::of_answer(&json!(exchange.await.map_err(failed)?));
        let revocation_endpoint = self.metadata.additional_fields.get("revocation_endpoint").and_then(Value::as_str);
        let grant = Grant {
            id: blake3::hash(self.state.as_bytes()).to_hex()[..16].to_owned(),
            client: self.client,
            token_endpoint: self.metadata.token_endpoint.clone(),
            revocation_endpoint: revocation_endpoint.map(str::to_owned),
            resource: self.resource,
            tokens: tokens.ok_or_else(|| Error::failed("its authorization server gave no usable token"))?,
            is_renewing: false,
        };
        let issuer = Some(issuer_of(&self.metadata));
        let scopes = self.scopes.into_iter().collect();
        self.account.replace(Record { grant: Some(grant), issuer, scopes, ..Record::default() }).await
    }
}

/// Asks the server for its tools with no token, and returns the challenge with which it refuses, if it does.
async fn probe(account: &Account, config: &ServerConfig, surroundings: &Surroundings) -> Result<Option<String>, Error> {
    let address = Address::of(config, config.url.as_deref().unwrap_or_default(), surroundings)?;
    let client = account.web.client(&account.url).await?;
    let ask = async {
        let service = address.connect(client, None, LastRevision::Unknown).await?;
        service.list_tools(None).await.map_err(Fault::of_request)
    };
    match timeout(START_TIMEOUT, ask).await {
        Ok(Err(Fault::Denied(Denial::NeedsLogin { challenge, .. }))) => Ok(challenge),
        Ok(Ok(_) | Err(Fault::Refused(_) | Fault::Denied(Denial::Unavailable(_)))) => Ok(None),
        // Some servers answer so, and still publish where to log in.
        Ok(Err(Fault::Lost(error))) if error.to_string().contains("HTTP 403") => Ok(None),
        Ok(Err(Fault::Lost(error))) => Err(error),
        Err(_) => Err(Error::TimedOut(format!("it gave no answer in {} s", START_TIMEOUT.as_secs()))),
    }
}

fn issuer_of(metadata: &AuthorizationMetadata) -> String {
    metadata.issuer.clone().unwrap_or_else(|| metadata.token_endpoint.clone())
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn failed(error: AuthError) -> Error {
    Error::Failed(causes(&error))
}
