//! The model reads what a terminal would show.

use grinta_harness::world;
use serde_json::json;

use super::results;

#[test]
fn a_warning_among_thousands_of_progress_frames_reaches_the_model() {
    let world = world!();
    let one_line = r"for i in $(seq 3000); do
        printf '\r[####################] %4d of 3000' $i
        [ $i = 1500 ] && printf '\r\033[Kwarning: no checksum\n'
    done; echo";
    let two_lines = r"printf 'a\nb\n'; for i in $(seq 3000); do
        printf '\033[2A\033[J'
        [ $i = 1500 ] && echo 'warning: slow'
        printf 'layer a: %4d\nlayer b: %4d\n' $i $i
    done";
    let [bar, layers] = results(&world, [one_line, two_lines].map(|command| ("shell", json!({ "command": command }))));

    assert_eq!(bar, "warning: no checksum\n[####################] 3000 of 3000\n[exit code 0]");
    assert_eq!(layers, "warning: slow\nlayer a: 3000\nlayer b: 3000\n[exit code 0]");
}
