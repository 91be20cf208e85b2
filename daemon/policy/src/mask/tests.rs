use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use proptest::prelude::*;

use super::*;
use crate::seeded;

const KEY: &str = "k3y/with+odd=chars&9f8e7d6c5b4a";
const LINE: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";

fn masker() -> Masker {
    Masker::new([Secret::new("MY_KEY", KEY), Secret::new("UNICODE", "pässwörd-日本語")])
}

/// Builds a token at run time, so that secret scanners have nothing to report in this file.
fn token(prefix: &str, len: usize) -> String {
    prefix.chars().chain("a1B2c3D4e5".chars().cycle().take(len)).collect()
}

fn pem(separator: &str) -> String {
    let marker = |word| format!("-----{word} RSA PRIVATE KEY-----");
    [&marker("BEGIN"), LINE, LINE, "c2hvcnQ=", &marker("END")].join(separator)
}

fn in_chunks<'a>(masker: &Masker, chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut stream = masker.stream();
    let mut output: Vec<u8> = chunks.into_iter().flat_map(|chunk| stream.push(chunk)).collect();
    output.extend(stream.finish());
    output
}

/// Checks the whole text, the text cut at every offset, and the text byte by byte.
#[track_caller]
fn check(text: &str, expected: &str) {
    let masker = masker();
    assert_eq!(masker.mask(text), expected);
    for cut in 0..text.len() {
        let (head, tail) = text.as_bytes().split_at(cut);
        assert_eq!(in_chunks(&masker, [head, tail]), expected.as_bytes(), "cut at {cut}");
    }
    assert_eq!(in_chunks(&masker, text.as_bytes().chunks(1)), expected.as_bytes());
}

#[test]
fn known_values_are_masked_in_every_spelling() {
    check(&format!("a{KEY}b"), "a[masked:MY_KEY]b");
    check("?k=k3y%2Fwith%2Bodd%3Dchars%269f8e7d6c5b4a&x", "?k=[masked:MY_KEY]&x");
    check(&BASE64_STANDARD.encode(KEY), "[masked:MY_KEY]");
    check("é pässwörd-日本語 é", "é [masked:UNICODE] é");
}

#[test]
fn base64_is_masked_at_any_alignment_and_across_its_line_wrap() {
    for padding in 0..60 {
        let mut encoded = BASE64_STANDARD.encode(format!("{}{KEY}{}", "u".repeat(padding), "v".repeat(60)));
        let middle = encoded[padding * 4 / 3 + 20..][..8].to_owned();
        encoded.insert(76, '\n');
        assert!(!masker().mask(&encoded).replace('\n', "").contains(&middle), "{encoded}");
    }
}

#[test]
fn overlapping_values_are_both_masked() {
    let masker = Masker::new([Secret::new("A", "12345678abc"), Secret::new("B", "abc87654321")]);
    assert_eq!(masker.mask("12345678abc87654321"), "[masked:A][masked:B]");
}

#[test]
fn shapes_are_masked_without_being_known() {
    check(&format!("t={} ", token("ghp_", 36)), "t=[masked:github-token] ");
    check(&format!("\x1b[1;31m{}", token("sk-ant-api03-", 40)), "\x1b[1;31m[masked:anthropic-key]");
    check(&format!("{}.{}.{}.", token("eyJ", 20), token("eyJ", 20), token("", 20)), "[masked:jwt].");
    check("postgres://app:s3cr@t!@db:5432/x", "postgres://app:[masked:url-password]@db:5432/x");
    check("redis://:hunter2@cache", "redis://:[masked:url-password]@cache");
    check("export DB_PASSWORD='zx81spectrum48k'\n", "export DB_PASSWORD='[masked:secret-value]'\n");
}

#[test]
fn private_keys_are_masked_however_their_lines_are_dressed() {
    for separator in ["\n", "\r\n", "\\n", "\n+", "\n  12\t", "\\n\" +\n    \"", "\nkeys/server.pem:7:"] {
        check(&format!("a\n{}\nb", pem(separator)), "a\n[masked:private-key]\nb");
    }
    check(&pem("\n")[..110], "[masked:private-key]");
}

#[test]
fn ordinary_source_reads_unchanged() {
    for text in [
        "headers = {'Authorization': f'Bearer {token}'}",
        "let password = read_password()?; // password: String",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b 123e4567-e89b-12d3-a456-426614174000",
        "integrity sha512-z4PhNX7vuL3xVChQ1m2AB9Yg5AULVxXcg/SpIdNs6c5H0NE8XYXysP+DGNKHfuwvY7kxvUdBeoGlODJ6+SfaPg==",
        "postgres://${USER}:${PASSWORD}@host postgres://u:$PASS@h mysql://%s:%s@%s https://user:password@host",
        "http://localhost:8080/a@b http://host:80?to=a@b ssh://git@host:22/x http://[::1]:80",
        "API_KEY=$OTHER_KEY_NUMBER_1 MAX_TOKENS=128000 TOKEN=base64.b64encode(x) CACHE_KEY=deps-v2-linux-x64",
        "task-a1B2c3D4e5a1B2c3D4e5a1B2c3D4e5a1B2 sk-learn ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") { parse(pem) }",
        &format!("-----BEGIN CERTIFICATE-----\n{LINE}\n-----END CERTIFICATE-----"),
    ] {
        check(text, text);
    }
}

#[test]
fn live_output_is_not_held_back() {
    let mut stream = masker().stream();
    for chunk in ["Compiling app\n", "Listening on http://localhost:3000\n", "Password: ", "50%\r", "ask\n"] {
        assert_eq!(stream.push_str(chunk), chunk);
    }
}

#[test]
fn a_quiet_terminal_gets_its_echo_but_not_the_secret() {
    let mut stream = masker().stream();
    let mut shown = Vec::new();
    for byte in format!("git {KEY} ").bytes() {
        shown.extend(stream.push(&[byte]));
        shown.extend(stream.release());
        assert!(!shown.is_empty());
    }
    assert_eq!(String::from_utf8_lossy(&shown), "git k3y/[masked:MY_KEY] ");
}

#[test]
fn a_gap_inside_a_secret_shows_neither_half() {
    for secret in [KEY.to_owned(), pem("\n")] {
        for cut in 1..secret.len() {
            let text = format!("a b\n{secret}\nc d\ne f\n");
            let (head, tail) = text.as_bytes().split_at(4 + cut);
            let mut stream = masker().stream();
            let mut shown = stream.push(head);
            let (dropped, tail) = stream.bridge(tail);
            shown.extend(stream.push(tail).into_iter().chain(stream.finish()));
            let shown = String::from_utf8_lossy(&shown);
            assert!(dropped > 0 && shown.starts_with("a b\n") && shown.ends_with("c d\ne f\n"), "{shown}");
            assert!(["k3y", "5b4a", "MIIE", "8cKj", "c2hv"].iter().all(|part| !shown.contains(part)), "{shown}");
        }
    }
}

#[test]
fn an_endless_candidate_is_not_held_for_ever() {
    for opening in ["ghp_", "x://u:", "A_TOKEN=", &pem("\n")[..32]] {
        let mut stream = masker().stream();
        stream.push(opening.as_bytes());
        let shown: usize = (0..5).map(|_| stream.push(&[b'Z'; 32 * 1024]).len()).sum();
        assert!(shown > 64 * 1024, "{opening}");
    }
}

#[test]
fn secrets_are_picked_by_name_and_from_urls() {
    let text = "\u{feff}export API_KEY=\"abcd efgh\" # note\r\nPGPASSWORD = hunter2hunter2 # x\n#OLD_KEY=12345678\n\
        SSH_AUTH_SOCK=agent.12345\nTLS_KEY=/etc/tls/key.pem\nGIT_AUTHOR_NAME=Some Body\nKEYBOARD=us-international\n\
        DATABASE_URL=postgres://u:p%40ssw0rd99@h/db\n";
    let values: Vec<String> = secrets_in_dotenv(text).into_iter().map(|secret| secret.value).collect();
    assert_eq!(values, ["abcd efgh", "hunter2hunter2", "p%40ssw0rd99", "p@ssw0rd99"]);
    assert!(is_secret_variable("INNOCENT", &token("ghp_", 36)) && !is_secret_variable("PATH", "/usr/bin"));
    assert_eq!(Masker::new([Secret::new("A", "password"), Secret::new("B", "1")]).mask("password 1"), "password 1");
}

#[test]
fn quoted_values_and_connection_strings_give_their_passwords() {
    for (line, password) in [
        ("DB_PASSWORD='$tarts-with-dollar'", Some("$tarts-with-dollar")),
        (r#"DB_PASSWORD="an\"escaped-quote" # "note""#, Some(r#"an\"escaped-quote"#)),
        ("DB=Server=db;Password=one&two three;Pooling=true", Some("one&two three")),
        ("DB_URL=jdbc:postgresql://db/app?user=me&password=in-a-query&ssl=true", Some("in-a-query")),
        ("DB=host=db password=among-words user=me", Some("among-words")),
        ("DB=Server=db;Password=${DB_PASSWORD}", None),
        ("DB_PASSWORD=\"$OTHER_VARIABLE\"", None),
    ] {
        assert_eq!(secrets_in_dotenv(line).first().map(|secret| secret.value.as_str()), password, "{line}");
    }
}

const CONFIG: &str = "main = \"pg://a:first-pw@one\"\ncopy = \"pg://a:second-pw@two\"\nport = 1\n";

#[test]
fn a_masked_file_written_back_keeps_its_real_values() {
    let masker = masker();
    let change = |text: &str| format!("# new\n{}", text.replace("port = 1", "port = 2").replace("@two", "@three"));
    let written = change(&masker.mask(CONFIG));
    assert_eq!(masker.restore(CONFIG.as_bytes(), &written).unwrap(), change(CONFIG));
}

#[test]
fn an_edit_beside_a_placeholder_gets_the_real_text() {
    let edit = masker().restore_edit(CONFIG.as_bytes(), "[masked:url-password]@two", "[masked:url-password]@2");
    assert_eq!(edit.unwrap(), ("second-pw@two".to_owned(), "second-pw@2".to_owned()));
}

#[test]
fn a_placeholder_that_cannot_be_restored_is_refused() {
    let restore = |content| masker().restore(CONFIG.as_bytes(), content).unwrap_err();
    assert!(matches!(restore("key = [masked:MY_KEY]"), RestoreError::Foreign(_)));
    assert!(matches!(restore("other = \"pg://b:[masked:url-password]@x\""), RestoreError::Ambiguous(_)));
    assert!(matches!(restore("main = \"pg://a:[masked:url-password]\""), RestoreError::Exposed(_)));
}

#[test]
fn a_placeholder_that_the_file_really_holds_is_only_text() {
    let content = "Keys show as [masked:jwt], or as [masked:ANY_NAME].";
    assert_eq!(masker().restore(b"Shown as [masked:jwt].", content).unwrap(), content);
}

fn fragments() -> impl Strategy<Value = String> {
    let whole = [KEY.to_owned(), token("ghp_", 36), pem("\n"), "x://u:pw1234@h".into(), token("A_KEY=", 14)];
    let whole = proptest::sample::select(whole.to_vec());
    let cut = (whole.clone(), 0..60_usize).prop_map(|(text, len)| text.chars().take(len).collect());
    let noise =
        proptest::collection::vec(proptest::sample::select(&[' ', '\n', 'k', '-', ':', '=', '"', 'é'][..]), 0..6);
    proptest::collection::vec(prop_oneof![whole, cut, noise.prop_map(String::from_iter)], 0..8).prop_map(|v| v.concat())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn chunking_never_changes_the_output(text in fragments(), size in 1..40_usize) {
        let masker = masker();
        let whole = masker.mask(&text);
        prop_assert!(!whole.contains(KEY));
        prop_assert_eq!(in_chunks(&masker, text.as_bytes().chunks(size)), whole.as_bytes());
    }

    #[test]
    fn any_bytes_stream_like_the_whole(bytes in proptest::collection::vec(any::<u8>(), 0..300), size in 1..9_usize) {
        let masker = masker();
        prop_assert_eq!(in_chunks(&masker, bytes.chunks(size)), masker.mask_bytes(&bytes).into_owned());
    }

    #[test]
    fn a_write_restores_the_real_bytes_or_is_refused(text in fragments()) {
        let masker = masker();
        let written = format!("# added\n{}", masker.mask(&text));
        if let Ok(restored) = masker.restore(text.as_bytes(), &written) {
            prop_assert_eq!(restored, format!("# added\n{text}"));
        }
    }
}
