//! A model behind real TLS, served by OpenSSL with a certificate from a private authority.

use grinta_harness::{installed, world};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

const CERTIFICATES: &str = "set -e
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
$new -subj /CN=authority -keyout authority.key -out authority.pem
$new -subj /CN=model -keyout model.key -out model.pem -CA authority.pem -CAkey authority.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

#[test]
fn a_certificate_is_checked_against_the_sessions_own_authorities() {
    let world = world!();
    world.sh(CERTIFICATES).ok();
    let script = format!("{FIXTURES}/https_model.py");
    let stream = format!("{FIXTURES}/streams/responses-cutoff.sse");
    let mut server =
        world.program(installed("python/bin/python")).args([&script, "model.pem", "model.key", &stream]).spawn();
    let port: u16 = server.wait_for("the server's port", |server| server.stdout().strip_suffix('\n')?.parse().ok());
    world.use_model("openai/smol", &format!("https://127.0.0.1:{port}/v1"));
    world.set_env("OPENAI_API_KEY", "not-a-real-key");

    world.grinta(["run", "Go."]).run().exits(1).stderr_has("certificate").stderr_has("SSL_CERT_FILE");
    let trusting = world.grinta(["run", "Go."]).env("SSL_CERT_FILE", world.path("authority.pem"));
    trusting.ok().stdout_has("The capital of");
}
