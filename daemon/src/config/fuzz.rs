//! Mutated config files, sizes and lengths of time.

use std::fmt::Debug;

use grinta_fuzz::Target;

use super::limits::MemoryLimit;
use super::time_limit::TimeLimit;
use super::{Config, check};
use crate::user_file::UserFile;

/// A session stores its config, so what was accepted must be read back as the same.
fn is_stored_unchanged<T>(input: &[u8]) -> bool
where
    T: TryFrom<String, Error = &'static str> + Into<String> + Copy + PartialEq + Debug,
{
    let Ok(value) = T::try_from(String::from_utf8_lossy(input).into_owned()) else { return false };
    assert_eq!(T::try_from(value.into()), Ok(value));
    true
}

#[test]
fn a_size_is_stored_unchanged() {
    let target = Target::new("sizes", ["8G", "1.5 GiB", "512m", "1024T"]).words("0 9 . - e9 i B K T é");
    target.inputs(2000).run(|input, _| is_stored_unchanged::<MemoryLimit>(input));
}

#[test]
fn a_length_of_time_is_stored_unchanged() {
    let target = Target::new("lengths of time", ["90s", "2h 30m", "1.5h", "PT1H", "1000000w 175307616h"]);
    target.words("0 9 . - w d y ms ns ago").inputs(2000).run(|input, _| is_stored_unchanged::<TimeLimit>(input));
}

#[test]
fn a_config_file_is_refused_or_can_be_stored() {
    let samples = [
        "[policy]\nprofile = 'contained'\nautonomy = \"full\"\n[sandbox]\nallow_hosts = ['*.example.com:443']\n",
        "recovery = { running = 'adopt', max_attempts = 3 }\nqueue.max_running = 2 # é\ntask.check = 'make'\n",
        "[mcp.git]\ncommand = ['git-server', '.']\nenv = { TOKEN = '${T}' }\ntimeout_seconds = 120\n",
    ];
    let words = "[ ] [[ ]] { } = . , ' \" 0 - é 99999999999 nan true";
    Target::new("config files", samples).words(words).may_allocate(8 << 20).run(|input, _| {
        let file = UserFile { path: "config.toml".into(), text: String::from_utf8_lossy(input).into_owned() };
        let Ok(table) = check::parse(&file) else { return false };
        let stored = serde_json::to_value(table.try_into::<Config>().unwrap()).unwrap();
        assert!(serde_json::from_value::<Config>(stored).is_ok());
        true
    });
}
