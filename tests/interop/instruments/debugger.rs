//! The `debugger` tool on debugpy and gdb.

use grinta_harness::{Called, Puppet, World, installed, world};
use serde_json::json;

use super::{NATIVE, PYTHON, crash, put_on_path};

const PYTHON_PROGRAM: &str = "\
import sys, time
def square(n):
    result = n * n
    return result
total, point = 0, {'x': 3}
for i in range(5):
    total += square(i)
print('total', total, flush=True)
if sys.argv[1:] == ['wait']:
    open('waiting', 'w').close()
    while True: time.sleep(0.05)
if sys.argv[1:] == ['crash']:
    raise ValueError('no good')
";

const C_PROGRAM: &str = r#"#include <stdio.h>
int square(int n) {
    int result = n * n;
    return result; }
int main(int argc, char **argv) { struct { int x; } point = {3}; int total = 0;
    for (int i = 0; i < 5; i++)
        total += square(i);
    printf("total %d\n", total); fflush(stdout);
    if (argc > 1 && argv[1][0] == 'w') { fclose(fopen("waiting", "w")); extern int pause(void); pause(); }
    if (argc > 1) *(volatile int *)0 = point.x;
}
"#;

/// The program, and its source. The two programs have the same statements on the same lines.
type Target = (&'static str, &'static str);

fn python(world: &World) -> Target {
    world.set_env("VIRTUAL_ENV", installed(PYTHON));
    world.write("main.py", PYTHON_PROGRAM);
    ("main.py", "main.py")
}

fn native(world: &World) -> Target {
    put_on_path(world, NATIVE);
    world.write("main.c", C_PROGRAM);
    world.sh("cc -g -O0 -o main main.c").ok();
    ("main", "main.c")
}

fn adapter(program: &str) -> Option<&str> {
    (program == "main").then_some("gdb")
}

fn act(puppet: &Puppet, action: &str) -> Called {
    puppet.ok("debugger", json!({"action": action}))
}

fn steps_through(prepare: fn(&World) -> Target) {
    let world = world!();
    let (program, source) = prepare(&world);
    let puppet = Puppet::start(&world, []);
    let breakpoints = json!([{"path": source, "line": 7, "condition": "i == 3"}]);
    let start = json!({"action": "start", "program": program, "adapter": adapter(program), "breakpoints": breakpoints});
    let stop = puppet.ok("debugger", start).has("Stopped (breakpoint)").has(&format!("{source}:7\n"));
    let stop = stop.has("total += square(i)").has("total: int = 5").has("i: int = 3");

    let point = stop.text.lines().find(|line| line.starts_with("  point")).unwrap();
    let reference: u64 = point.trim_end_matches(']').rsplit(' ').next().unwrap().parse().unwrap();
    puppet.ok("debugger", json!({"action": "variables", "reference": reference})).has(": int = 3");
    act(&puppet, "step_in").has(&format!("square at {source}:3")).has("n: int = 3");
    act(&puppet, "step_over").has("result: int = 9");
    act(&puppet, "stack").has("#0 square").has(&format!("at {source}:7"));
    act(&puppet, "scopes").has("Locals [reference");
    puppet.ok("debugger", json!({"action": "evaluate", "expression": "total * 100 + i", "frame": 1})).has("503");
    puppet.call("debugger", json!({"action": "evaluate", "expression": "no_such"})).is("failed").has("no_such");
    act(&puppet, "step_out").has(&format!("{source}:7"));

    puppet.ok("debugger", json!({"action": "breakpoints", "breakpoints": [{"path": source, "line": 8}]}));
    act(&puppet, "continue").has("total: int = 30");
    act(&puppet, "continue").has("exited with code 0").has("total 30");
    world.assert_no_payloads();
}

fn faults_pauses_and_crashes(prepare: fn(&World) -> Target, fault: &str, process: &str) {
    let world = world!();
    let (program, source) = prepare(&world);
    let daemon = world.serve();
    let puppet = Puppet::start(&world, []);
    let start = |argument: &str| json!({"action": "start", "program": program, "adapter": adapter(program), "args": [argument]});
    puppet.ok("debugger", start("crash")).has(fault).has(source).has("total: int = 30");

    puppet.begin("debugger", start("wait"));
    world.wait_for_file("waiting");
    // The program can get there first, and an interrupt during the start would end the debug session.
    let is_ready = |line: &serde_json::Value| line.to_string().contains("DAP: ready");
    grinta_harness::wait_until("the second start", || puppet.session.log().into_iter().filter(is_ready).count() == 2);
    puppet.session.grinta("interrupt").ok();
    puppet.session.wait();
    act(&puppet, "pause").has("Stopped (");

    puppet.begin("debugger", json!({"action": "continue"}));
    super::wait_for_call(&puppet, 4);
    crash(&world, daemon, &puppet, process);
}

#[test]
fn debugpy_steps_through_a_program() {
    steps_through(python);
}

#[test]
fn gdb_steps_through_a_program() {
    steps_through(native);
}

#[test]
fn debugpy_stops_at_an_exception_pauses_and_is_gone_after_a_crash() {
    faults_pauses_and_crashes(python, "no good", "debugpy");
}

#[test]
fn gdb_stops_at_a_signal_pauses_and_is_gone_after_a_crash() {
    faults_pauses_and_crashes(native, "signal", "gdb");
}

#[test]
fn gdb_gives_all_the_output_before_a_stop_and_an_exit_even_with_no_newline() {
    let world = world!();
    put_on_path(&world, NATIVE);
    let source = r#"#include <stdio.h>
        int main(void) { for (int i = 0; i < 2000; i++) printf("line %d\n", i); fflush(stdout);
            printf("no newline"); }"#;
    world.write("main.c", source);
    world.sh("cc -g -O0 -o main main.c").ok();
    let puppet = Puppet::start(&world, []);
    let breakpoints = json!([{"path": "main.c", "line": 3}]);
    let start = json!({"action": "start", "program": "main", "adapter": "gdb", "breakpoints": breakpoints});
    puppet.ok("debugger", start).has("line 1999").lacks("grinta:");
    act(&puppet, "continue").has("exited with code 0").has("no newline").lacks("grinta:");
}
