//! The editor's MCP servers, as the API takes them.

use agent_client_protocol::v1::schema::McpServer;
use grinta_proto::v1;

use crate::error::{Error, Result};

/// Translates the servers of a `session/new` or a `session/load`. One on a transport that was not offered is an error.
pub(super) fn for_api(servers: Vec<McpServer>) -> Result<v1::McpServers> {
    Ok(v1::McpServers { servers: servers.into_iter().map(server).collect::<Result<_>>()? })
}

fn server(server: McpServer) -> Result<v1::McpServer> {
    match server {
        McpServer::Stdio(server) => Ok(v1::McpServer {
            name: server.name,
            command: [server.command.to_string_lossy().into_owned()].into_iter().chain(server.args).collect(),
            env: server.env.into_iter().map(|variable| (variable.name, variable.value)).collect(),
            ..v1::McpServer::default()
        }),
        McpServer::Http(server) => Ok(v1::McpServer {
            name: server.name,
            url: Some(server.url),
            headers: server.headers.into_iter().map(|header| (header.name, header.value)).collect(),
            ..v1::McpServer::default()
        }),
        other => {
            let name = &serde_json::json!(other)["name"];
            Err(Error::usage(format!("MCP server {name} speaks neither on stdio nor by streamable HTTP"))
                .hint("give it one of those transports in the editor's settings, or turn it off"))
        }
    }
}
