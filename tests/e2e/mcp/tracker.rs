//! An MCP server of the current revision, which is its own authorization server. It takes each refresh token once.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

/// The start of every token. It has the shape of no secret, so only a value that is known gets masked.
pub const TOKEN: &str = "wombat";

pub struct Tracker {
    pub origin: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub access_tokens: BTreeSet<String>,
    pub refresh_tokens: BTreeSet<String>,
    /// The `expires_in` of the tokens that it gives.
    pub life_seconds: u64,
    /// Whether the token endpoint answers HTTP 503.
    pub is_down: bool,
    /// The status and the error with which it refuses every renewal.
    pub refusal: Option<(u16, &'static str)>,
    /// Whether it serves a request that has no token.
    pub is_public: bool,
    /// The query that its page for logins is published with.
    pub page_query: &'static str,
    pub instructions: String,
    /// The description in each tool's schema.
    pub schema_text: String,
    /// The error with which it answers a request for its tools.
    pub listing_error: Option<String>,
    /// Whether a refresh token stays good after its use.
    pub forgives_reuse: bool,
    /// Whether the person says no.
    pub is_declined: bool,
    /// While this is set, a renewal that has been carried out is not answered.
    pub holds_renewals: bool,
    /// Whether it speaks only the revision of 2025-06-18.
    pub is_old: bool,
    /// Whether it leaves `server/discover` unanswered: for good if it is old, and else until it has refused `initialize`.
    pub is_silent: bool,
    /// The method of each request that has opened a connection.
    pub greetings: Vec<String>,
    /// The scope of the last login.
    pub scope: String,
    /// The form of each request to renew a token.
    pub renewals: Vec<BTreeMap<String, String>>,
    /// How many requests had a token that is not good.
    pub refusals: usize,
    /// How many calls of a tool were carried out.
    pub calls: usize,
    issued: usize,
}

struct Request {
    path: String,
    /// The fields of the query or of the form.
    fields: BTreeMap<String, String>,
    token: Option<String>,
    json: Value,
}

/// A status, any further header lines, and a body.
type Response = (u16, String, Value);

impl Tracker {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { life_seconds: 3600, ..State::default() }));
        let tracker = Self { origin: origin.clone(), state: state.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let tracker = Self { origin: origin.clone(), state: state.clone() };
                std::thread::spawn(move || tracker.serve(&stream));
            }
        });
        tracker
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.origin)
    }

    pub fn config(&self) -> String {
        format!("[mcp.tracker]\nurl = '{}'\nwait_seconds = 60\n", self.url())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn serve(&self, mut stream: &TcpStream) -> Option<()> {
        let request = read(stream)?;
        let (status, headers, body) = self.state().answer(&self.origin, &request);
        if request.fields.contains_key("refresh_token") {
            grinta_harness::wait_until("the renewal to be let go", || !self.state().holds_renewals);
        }
        if request.json["method"] == "server/discover" && self.state().is_silent {
            if self.state().is_old {
                // This returns once the client has hung up.
                return stream.read(&mut [0]).ok().map(drop);
            }
            grinta_harness::wait_until("the old greeting", || self.state().greetings.len() > 1);
        }
        let body = body.to_string();
        let head = format!("HTTP/1.1 {status} Fake\r\n{headers}content-type: application/json\r\nconnection: close");
        stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).ok()
    }
}

impl State {
    fn answer(&mut self, origin: &str, request: &Request) -> Response {
        let field = |name: &str| request.fields.get(name).cloned().unwrap_or_default();
        let ok = |body| (200, String::new(), body);
        match request.path.as_str() {
            "/mcp" => self.answer_mcp(origin, request),
            "/resource" => ok(json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]})),
            "/.well-known/oauth-authorization-server" => ok(json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize{}", self.page_query),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "revocation_endpoint": format!("{origin}/revoke"),
                "code_challenge_methods_supported": ["S256"],
            })),
            "/register" => ok(json!({"client_id": "client", "redirect_uris": request.json["redirect_uris"]})),
            "/authorize" => {
                self.scope = field("scope");
                let outcome = if self.is_declined { "error=access_denied" } else { "code=code" };
                (302, format!("location: {}?{outcome}&state={}\r\n", field("redirect_uri"), field("state")), json!({}))
            }
            "/token" | "/revoke" if self.is_down => (503, String::new(), json!({})),
            "/token" if field("grant_type") == "authorization_code" => ok(self.issue()),
            "/token" => {
                self.renewals.push(request.fields.clone());
                if let Some((status, error)) = self.refusal {
                    return (status, String::new(), json!({"error": error}));
                }
                if !self.refresh_tokens.contains(&field("refresh_token")) {
                    return (400, String::new(), json!({"error": "invalid_grant"}));
                }
                if !self.forgives_reuse {
                    self.refresh_tokens.remove(&field("refresh_token"));
                }
                ok(self.issue())
            }
            "/revoke" => {
                self.access_tokens.remove(&field("token"));
                self.refresh_tokens.remove(&field("token"));
                ok(json!({}))
            }
            _ => (404, String::new(), json!({})),
        }
    }

    fn issue(&mut self) -> Value {
        self.issued += 1;
        let access = format!("{TOKEN}-enters-the-burrow-{}", self.issued);
        let refresh = format!("{TOKEN}-digs-another-burrow-{}", self.issued);
        self.access_tokens.insert(access.clone());
        self.refresh_tokens.insert(refresh.clone());
        json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": self.life_seconds})
    }

    fn answer_mcp(&mut self, origin: &str, request: &Request) -> Response {
        let challenge = |rest| format!("www-authenticate: Bearer resource_metadata=\"{origin}/resource\", {rest}\r\n");
        let token = request.token.as_deref().filter(|token| self.access_tokens.contains(*token));
        let Some(token) = token.or(self.is_public.then_some("nobody")) else {
            self.refusals += usize::from(request.token.is_some());
            return (401, challenge("scope=\"read\""), json!({}));
        };
        if let Some(message) = self.listing_error.as_ref().filter(|_| request.json["method"] == "tools/list") {
            let error = json!({"code": -32603, "message": message});
            return (200, String::new(), json!({"jsonrpc": "2.0", "id": request.json["id"], "error": error}));
        }
        let schema = json!({"type": "object", "description": self.schema_text});
        let tool = |name| json!({"name": name, "inputSchema": schema});
        let method = request.json["method"].as_str().unwrap_or_default();
        if ["server/discover", "initialize"].contains(&method) {
            self.greetings.push(method.to_owned());
        }
        let mut result = match method {
            "initialize" if self.is_old => {
                let about = json!({"name": "tracker", "version": "1"});
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about})
            }
            "notifications/initialized" => return (202, String::new(), json!({})),
            "server/discover" if !self.is_old => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "instructions": self.instructions})
            }
            "tools/list" => json!({"tools": [tool("whoami"), tool("close")]}),
            "tools/call" if request.json["params"]["name"] == "close" && !self.scope.contains("write") => {
                return (403, challenge("error=\"insufficient_scope\", scope=\"write\""), json!({}));
            }
            "tools/call" => {
                self.calls += 1;
                json!({"content": [{"type": "text", "text": format!("you are {token}")}]})
            }
            _ => return (404, String::new(), json!({})),
        };
        result["resultType"] = "complete".into();
        if result["content"].is_null() {
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
        }
        (200, String::new(), json!({"jsonrpc": "2.0", "id": request.json["id"], "result": result}))
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;

    let target = head.first()?.split(' ').nth(1)?;
    let (path, fields) = target.split_once('?').map_or((target, &*body), |(path, query)| (path, query.as_bytes()));
    Some(Request {
        path: path.to_owned(),
        fields: url::form_urlencoded::parse(fields).into_owned().collect(),
        token: header("authorization: Bearer ").map(str::to_owned),
        json: serde_json::from_slice(&body).unwrap_or_default(),
    })
}
