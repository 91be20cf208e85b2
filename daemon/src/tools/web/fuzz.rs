//! Mutated web pages and addresses.

use grinta_fuzz::Target;
use url::Url;

use super::download::Body;
use super::route::Address;
use super::text;

#[test]
fn any_page_becomes_text_in_proportion_or_is_refused() {
    let samples = [
        "<!doctype html>\n<title>T</title>\n<meta charset=\"utf-8\"><base href=\"/b/\">\n<main><h1>é</h1>\n\
         <p>A <a href=\"x\"> <b>link</b></a> <img src=\"y\" alt=\"z\">\n<pre>\n code</pre></main>\n<script>1</script>",
        "<html>\n<ol start=\"3\"><li>a<ul>\n<li><blockquote>b\nc</blockquote></ul></ol>\n\
         <table><tr><th>h<th colspan=\"2\">i\n<tr><td>j<td><code>k</code></table>",
    ];
    let words = "<b> <a> </a> <i> <p> <div> <li> <ol> <table> <tr> <td> <template> <svg> <select> <!-- &#0; &amp \" \
        <ol\tstart=18446744073709551615> <meta\tcharset=utf-16>";
    let url = Url::parse("https://example.test/a/").unwrap();
    Target::new("web pages", samples).words(words).inputs(400).may_allocate(16 << 20).run(|input, _| {
        let body = Body { content_type: "text/html".to_owned(), bytes: input.to_vec(), cut: None };
        let Ok(text) = text::of(&body, &url, &|| false) else { return false };
        assert!(!text.is_empty() && !text.contains('\0'));
        true
    });
}

#[test]
fn the_host_that_is_judged_is_the_one_in_the_address() {
    let samples = ["https://example.test/a?b#c", "example.test:8443/a", "localhost:3000", "http://[2001:db8::1]/"];
    Target::new("web addresses", samples).words(": / // \\ @ . %2e # ? é 0x1 file:").inputs(2000).run(|input, _| {
        let Ok(address) = Address::parse(&String::from_utf8_lossy(input)) else { return false };
        let url = &address.url;
        assert!(matches!(url.scheme(), "http" | "https") && url.username().is_empty());
        let written = format!("{}:{}", url.host_str().unwrap(), url.port_or_known_default().unwrap());
        assert_eq!(crate::gateway::Target::parse(&written, None).unwrap().to_string(), address.target());
        true
    });
}
