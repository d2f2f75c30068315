//! warpdial against a real OpenSSH server and a real Slurm, with a stand-in for the driver. Run these as
//! `.ci/cluster cargo test --test cluster -- --test-threads 1`, since they share the node's two pretended GPUs.

#[allow(dead_code, reason = "the tests in `cli` use the rest")]
#[path = "../cli/elsewhere.rs"]
mod elsewhere;
#[allow(dead_code, reason = "the tests in `cli` use the rest")]
#[path = "../cli/harness.rs"]
mod harness;
#[allow(dead_code, reason = "the tests in `cli` use the rest")]
#[path = "../cli/tui/picture.rs"]
mod picture;
#[allow(dead_code, reason = "the tests in `cli` use the rest")]
#[path = "../cli/tui/screen.rs"]
mod screen;
#[allow(dead_code, reason = "the tests in `cli` use the rest")]
#[path = "../cli/stand_in_driver.rs"]
mod stand_in_driver;

mod slurm;
mod ssh;

/// The prefix that logs in to the server.
fn ssh() -> String {
    std::env::var("WARPDIAL_TEST_SSH").expect("these tests run under .ci/cluster")
}

/// The output of one of Slurm's commands, which must succeed.
fn slurm(line: &str) -> String {
    assert!(std::env::var_os("SLURM_CONF").is_some() && !ssh().is_empty());
    let words = shlex::split(line).unwrap();
    harness::Run::of(std::process::Command::new(&words[0]).args(&words[1..])).ok().out().trim().into()
}

fn wait_for_empty_queue() {
    elsewhere::until("the queue to empty", || slurm("squeue --noheader").is_empty());
}
