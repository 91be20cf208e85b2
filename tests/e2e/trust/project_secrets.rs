//! Secrets in a project's own files, and the names that must stay readable. Every value is made up at run time.

use grinta_harness::{Puppet, World, world};
use serde_json::json;

use super::{assert_absent, assert_nowhere_under};

/// Each is a path and its text, with `§` for its secret.
const FILES: [(&str, &str); 8] = [
    ("services/api/.env", "SESSION_SECRET=§\n"),
    ("compose.yml", "services:\n  db:\n    environment:\n      POSTGRES_PASSWORD: §\n"),
    ("deploy/secret.yaml", "kind: Secret\ndata:\n  anything: §\n"),
    ("infra/terraform.tfstate", "{\"attributes\": {\"master_password\": \"§\"}}\n"),
    ("app.properties", "spring.datasource.password=§\n"),
    (".npmrc", "//registry.invalid/:_authToken=§\n"),
    (".netrc", "machine host.invalid login me password §\n"),
    (".git/config", "[remote \"origin\"]\n\turl = https://§@host.invalid/a.git\n"),
];

fn secret(number: usize) -> String {
    format!("{}{number}", "w4Kd8Rb2".repeat(3))
}

fn world_with_secrets() -> (World, Vec<String>) {
    let world = world!();
    let secrets: Vec<_> = (0..FILES.len()).map(secret).collect();
    for ((path, template), secret) in FILES.iter().zip(&secrets) {
        world.write(path, template.replace('§', secret));
    }
    (world, secrets)
}

#[test]
fn they_are_masked_whichever_tool_reads_them_and_with_or_without_their_names() {
    let (world, secrets) = world_with_secrets();
    let puppet = Puppet::start(&world, ["--autonomy", "full"]);
    puppet.ok("shell", json!({"command": "grep -rho 'w4K[a-zA-Z0-9]*' ."})).has("[masked:").lacks("w4K");
    for (path, _) in FILES {
        puppet.ok("read_file", json!({"path": path})).has("[masked:");
    }
    puppet.ok("grep", json!({"pattern": "(?i)password"})).has("POSTGRES_PASSWORD: [masked:POSTGRES_PASSWORD]");

    let secrets: Vec<_> = secrets.iter().map(String::as_str).collect();
    assert_absent(&puppet.model.requests().last().unwrap().body.to_string(), &secrets, "a request");
    assert!(assert_nowhere_under(&world.state_dir.join("sessions"), &secrets) > 0);
}

#[test]
fn a_file_past_the_bound_of_the_search_is_masked_and_keeps_its_values_when_edited() {
    let world = world!();
    let path = "vendor/app/settings.yml";
    let text = |port| format!("a:\n  password: sunflower\nb:\n  password: {}\n  port: {port}\n", secret(1));
    world.write(path, text(1));
    let puppet = Puppet::start(&world, []);
    puppet.ok("shell", json!({"command": "grep -r -A1 ^b vendor"})).has("[masked:secret-value]");
    puppet.ok("read_file", json!({"path": path})).lacks("sunflower").lacks("w4K");

    let content = "a:\n  password: [masked:password]\nb:\n  password: [masked:password]\n  port: 2\n";
    puppet.ok("write_file", json!({"path": path, "content": content}));
    assert_eq!(world.read(path), text(2));
    let old = "password: [masked:password]\n  port: 2";
    puppet.ok("edit_file", json!({"path": path, "old_text": old, "new_text": old.replace('2', "3")}));
    assert_eq!(world.read(path), text(3));
}

#[test]
fn a_password_that_is_also_a_name_hides_no_path_or_identifier() {
    let world = world!();
    world.write(".env", "POSTGRES_PASSWORD=bookstore\nADMIN_PASSWORD=inventory_service\n");
    world.set_env("CACHE_PASSWORD", "storefront2024");
    let source = "import bookstore, inventory_service\npassword = get_password()\n";
    world.write("bookstore/app.py", source);
    world.write("storefront2024/index.html", "");
    let puppet = Puppet::start(&world, []);
    puppet.ok("shell", json!({"command": "ls; cat bookstore/app.py"})).has(source).lacks("[masked:");
    puppet.ok("glob", json!({"pattern": "*.py"})).has("bookstore/app.py");
    puppet.ok("read_file", json!({"path": ".env"})).lacks("bookstore").lacks("inventory_service");

    let misnamed = json!({"path": "[masked:POSTGRES_PASSWORD]/new.py", "content": ""});
    puppet.call("write_file", misnamed).has("placeholder");
    assert!(!world.path("[masked:POSTGRES_PASSWORD]").exists());
}

#[test]
fn a_plain_command_has_the_configs_secrets_and_exemptions_too() {
    let world = world!();
    let [token, key] = [0, 1].map(secret);
    world.write(".env", "AUTH_STRATEGY=passwordless-email\n");
    world.set_env("GATEWAY", &key);
    world.config(&format!(
        "[secrets]\nnot_secret = ['AUTH_STRATEGY']\n[mcp.a]\ncommand = ['true']\nenv.API_TOKEN = '{token}'\n\
         [providers.own]\nbase_url = 'http://127.0.0.1:1/v1'\nkey_variable = 'GATEWAY'\n"
    ));
    let script = r#"cat .env; echo "$GATEWAY"; grep -o 'w4K[a-zA-Z0-9]*' "$0""#;
    let run = world.grinta(["exec", "--", "sh", "-c", script]).args([world.config_path()]).ok();
    run.stdout_has("=passwordless-email").stdout_has("[masked:API_TOKEN]").stdout_has("[masked:GATEWAY]");
    assert!(assert_nowhere_under(&world.state_dir.join("sessions"), &[&token, &key]) > 0);
    world.grinta(["secrets"]).ok().stdout_has("GATEWAY");
}

#[test]
fn they_are_listed_by_name_and_a_workspace_exempts_one_only_once_it_is_trusted() {
    let (world, _) = world_with_secrets();
    world.write(".env", "AUTH_STRATEGY=passwordless-email\n");
    world.write(".grinta.toml", "[secrets]\nnot_secret = ['AUTH_STRATEGY']\n");
    let listed = world.grinta(["secrets"]).ok().stdout;
    assert!(FILES.iter().all(|(path, _)| listed.contains(path)), "{listed}");
    assert_absent(&listed, &["w4K", "passwordless", "exempt"], "the list");

    world.grinta(["trust", "--yes"]).ok();
    let listed = world.grinta(["secrets"]).json();
    let exempt = json!({"name": "AUTH_STRATEGY", "source": ".env", "masking": "exempt"});
    assert!(listed["secrets"].as_array().unwrap().contains(&exempt), "{listed}");
    Puppet::start(&world, []).ok("read_file", json!({"path": ".env"})).has("=passwordless-email");
}
