//! Help, completions, and output that cannot be delivered.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;

use crate::harness::{Run, Sandbox};

#[test]
fn help_completions_and_the_manual_page_cover_every_command() {
    let sandbox = Sandbox::new();
    let manual = sandbox.run("man").ok().says(".TH warpdial").out();
    let completions = sandbox.run("completions bash").ok().says("ptxas.opt_level=").out();
    for command in ["build", "diff", "effects", "init", "bench", "tune", "check", "export"] {
        assert!(manual.contains(&format!("WARPDIAL {}", command.to_uppercase())) && completions.contains(command));
        sandbox.run(&format!("{command} --help")).ok().says(&format!("  warpdial {command} "));
    }
    for shell in ["zsh", "fish"] {
        sandbox.run(&format!("completions {shell}")).ok().says("toolchain");
    }
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_device_is() {
    let sandbox = Sandbox::new();
    for line in ["build saxpy.cu --emit sass", "diff saxpy.cu -b ftz --json", "options", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Run::of(sandbox.command(line).stdout(writer)).ok().err(), "");
        let full = File::options().write(true).open("/dev/full").unwrap();
        Run::of(sandbox.command(line).stdout(full)).exits(1).says("no space left");
    }
    assert_eq!(fs::read_dir(sandbox.path("../tmp")).unwrap().count(), 0);
}

#[test]
fn a_full_disk_leaves_the_old_file_whole() {
    let sandbox = Sandbox::new();
    sandbox.run("build sgemm.cu -o out/../kept.ptx").exits(2).says("cannot write");
    let before = fs::read_dir(sandbox.write("kept.ptx", "precious").path("")).unwrap().count();
    let mut command = sandbox.command("build sgemm.cu -o kept.ptx");
    let no_room = || {
        // SAFETY: plain system calls on a value that lives through them.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 100, rlim_max: 100 });
        }
        Ok(())
    };
    // SAFETY: `no_room` neither allocates nor locks, so it may run between fork and exec.
    Run::of(unsafe { command.pre_exec(no_room) }).exits(1).says("cannot write kept.ptx");
    assert_eq!(
        (sandbox.read("kept.ptx").as_str(), fs::read_dir(sandbox.path("")).unwrap().count()),
        ("precious", before)
    );
}
