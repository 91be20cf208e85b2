//! Mutated requests to the proxy, entries of `sandbox.allow_hosts`, and variables that name the user's own proxy.

use grinta_fuzz::Target as Fuzz;

use super::request::Request;
use super::upstream::Upstream;
use super::{Host, HostRule, Target, forwarded};

const HOST_WORDS: &str = ". .. : :0 :80 * *. [ ] :: ::ffff: @ % %2e 0x 1 é 。 xn-- localhost / \\ # ?";

#[test]
fn a_request_to_the_proxy_is_passed_on_as_one_request_for_the_host_that_was_checked() {
    let samples = [
        "CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n\r\n",
        "POST http://me@a.test:81/p?q HTTP/1.1\r\nHost: b.test\r\nContent-Length: 2\r\nAccept: */*\r\n\r\nhi",
        "GET http://[2001:db8::1] HTTP/1.0\r\nProxy-Authorization: x\r\nTransfer-Encoding: chunked\r\n\r\n",
    ];
    let words = format!("{HOST_WORDS} Host:b.test\r\n Content-Length:+1\r\n Connection:keep-alive\r\n \t");
    Fuzz::new("requests to the proxy", samples).words(&words).inputs(3000).run(|input, random| {
        let Ok(Some(request)) = Request::parse(input) else { return false };
        assert_eq!(Request::parse(&input[..random.usize(..request.head_bytes)]), Ok(None));
        assert_eq!(Target::parse(&request.target.to_string(), None).as_ref(), Some(&request.target));
        let Some(plain) = &request.plain else { return true };

        let head = plain.head(Some(""));
        let passed_on = Request::parse(&head).unwrap().unwrap();
        assert_eq!((&passed_on.target, passed_on.head_bytes), (&request.target, head.len()));
        assert_eq!(passed_on.plain.unwrap().body_bytes, plain.body_bytes);
        let text = String::from_utf8_lossy(&head).to_ascii_lowercase();
        assert_eq!(["\nhost:", "\nconnection:"].map(|header| text.matches(header).count()), [1, 1]);
        true
    });
}

#[test]
fn a_rule_for_hosts_is_stored_as_it_was_read_and_forwards_only_loopback() {
    let samples = ["example.com", "*.example.com:443", "*", "localhost:5432", "192.0.2.1:80", "[2001:db8::1]"];
    Fuzz::new("rules for hosts", samples).words(HOST_WORDS).inputs(3000).run(|input, _| {
        let text = String::from_utf8_lossy(input).into_owned();
        let Ok(rule) = HostRule::try_from(text.clone()) else { return false };
        assert_eq!(HostRule::try_from(String::from(rule.clone())).as_ref(), Ok(&rule));
        assert!(forwarded(std::slice::from_ref(&rule)).iter().all(|address| address.ip().is_loopback()));
        assert!(Target::parse(&text, Some(1)).is_none_or(|target| rule.matches(&target)));
        let stranger = Target { host: Host::Name("stranger.invalid".to_owned()), port: 443 };
        assert!(!rule.matches(&stranger) || text.starts_with('*'));
        true
    });
}

/// An input is the value of `HTTPS_PROXY`, a newline, and that of `NO_PROXY`.
#[test]
fn the_users_own_proxy_adds_at_most_one_header() {
    let samples = ["http://me:p%40ss@proxy.test:3128\n.corp.test, 10.0.0.0/8,one.test:81", "proxy.test\n"];
    let targets = ["a.test:443", "192.0.2.1:80"].map(|target| Target::parse(target, None).unwrap());
    Fuzz::new("proxy variables", samples).words(HOST_WORDS).inputs(1000).run(|input, random| {
        let text = String::from_utf8_lossy(input);
        let (proxy, exempt) = text.split_once('\n').unwrap_or((&text, ""));
        let get = |name: &str| match name {
            "HTTPS_PROXY" => Some(proxy.to_owned()),
            "NO_PROXY" => Some(exempt.to_owned()),
            _ => None,
        };
        let Ok(Some(upstream)) = Upstream::for_target(random.choice(&targets).unwrap(), true, get) else {
            return false;
        };
        assert!(upstream.headers.lines().count() <= 1);
        true
    });
}
