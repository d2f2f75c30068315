use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::screen::{PATIENCE, Screen};
use crate::harness::{Run, Sandbox};

/// Takes NVRTC far longer than any of these tests waits.
const SLOW: &str = "template <int N> __device__ float f(float x) { return f<N - 1>(x + 1) * f<N - 1>(x * x); }\n\
    template <> __device__ float f<0>(float x) { return sinf(x); }\n\
    #ifndef QUICK\n__global__ void k(float* x) { _Pragma(\"unroll\") for (int i = 0; i < 3000; ++i) x[i] = f<4>(x[i + 1]); }\n\
    #else\n__global__ void k(float* x) { x[0] = 1; }\n#endif\n";

/// The processes that work in the sandbox's folders, but for `but`.
fn children(sandbox: &Sandbox, but: u32) -> Vec<i32> {
    let home = sandbox.path("..").canonicalize().unwrap();
    let ours = |id: &i32| {
        *id as u32 != but && fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|cwd| cwd.starts_with(&home))
    };
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(ours)
        .collect()
}

fn busy(sandbox: &Sandbox, arguments: &str) -> Screen {
    let screen = sandbox.write("slow.cu", SLOW).tui(&format!("slow.cu --arch sm_90 {arguments}"));
    screen.until("a compiler to run", |screen| children(sandbox, screen.id()).iter().any(is_compiler));
    screen
}

fn is_compiler(id: &i32) -> bool {
    let line = fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default();
    line.contains("__worker\0compile") || line.contains("cicc\0")
}

#[test]
fn a_quit_or_a_signal_leaves_no_child_no_file_and_a_sane_terminal() {
    for (front_end, signal) in
        [("nvrtc", None), ("nvcc", Some(libc::SIGTERM)), ("nvrtc", Some(libc::SIGINT)), ("nvcc", Some(libc::SIGHUP))]
    {
        let sandbox = Sandbox::new();
        let mut screen = busy(&sandbox, &format!("-s front_end={front_end}"));
        match signal {
            Some(signal) => screen.signal(signal).ends(),
            None => screen.press("q").ends(),
        };
        screen.until("the children to end", |_| children(&sandbox, 0).is_empty());
        assert_eq!(fs::read_dir(sandbox.path("../tmp")).unwrap().count(), 0, "{front_end} {signal:?}");
    }
}

#[test]
fn no_compiler_outlives_a_tui_that_is_killed_outright() {
    for front_end in ["nvrtc", "nvcc"] {
        let sandbox = Sandbox::new();
        let mut screen = busy(&sandbox, &format!("-s front_end={front_end}"));
        screen.signal(libc::SIGKILL).until("the children to end", |_| children(&sandbox, 0).is_empty());
    }
}

/// A host compiler that never ends stands for all that nvcc starts, so that none can end by itself.
fn with_endless_host_compiler() -> Sandbox {
    let sandbox = Sandbox::new();
    let stuck = sandbox.path("stuck");
    let script = format!("case \"$*\" in *saxpy*) touch '{}'; sleep 600;; esac; exec g++ \"$@\"", stuck.display());
    sandbox.script("bin/g++", &script);
    sandbox
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn no_compiler_outlives_a_command_whatever_signal_ends_it() {
    for signal in [libc::SIGKILL, libc::SIGTERM, libc::SIGHUP] {
        let sandbox = with_endless_host_compiler();
        let mut command = sandbox.command("build saxpy.cu --arch sm_90 -s front_end=nvcc");
        let child = command.env("NVCC_CCBIN", sandbox.path("bin/g++")).stderr(Stdio::piped()).spawn().unwrap();
        wait_until("the host compiler", || sandbox.path("stuck").exists());
        assert!(children(&sandbox, child.id()).len() >= 3, "nvcc, the script and its sleep are running");
        // SAFETY: sends a signal to our own child, which has not been reaped.
        unsafe { libc::kill(child.id() as i32, signal) };
        let run = Run(child.wait_with_output().unwrap());
        assert_eq!((run.0.status.signal(), run.err().as_str()), (Some(signal), ""));
        wait_until("the children to end", || children(&sandbox, 0).is_empty());
    }
}

#[test]
fn a_kernel_that_was_opened_from_a_list_ends_with_that_list() {
    for signal in [libc::SIGKILL, libc::SIGTERM] {
        let sandbox = Sandbox::new();
        sandbox.write("one/k.cu", sandbox.read("saxpy.cu"));
        // The shell keeps the terminal open, so that no hang-up ends the kernel's own process.
        let mut command = sandbox.tui_command("./one");
        let script = "cd ..; exec 3<&0; (cd work; exec \"$0\" \"$1\" <&3) & echo $! > list; cd /; exec sleep 600";
        command.get_argv_mut().splice(..0, ["sh", "-c", script].map(Into::into));
        let mut screen = Screen::start(command, 100, 30);
        screen.sees("1 kernel").sees_no("scanning").press("\r").sees("Opcodes");
        // SAFETY: sends a signal to a process that this test's own child started.
        unsafe { libc::kill(sandbox.read("../list").trim().parse().unwrap(), signal) };
        screen.until("both to end", |_| children(&sandbox, 0).is_empty());
    }
}

#[test]
fn a_stale_compile_is_killed_and_so_may_any_worker_be() {
    let sandbox = Sandbox::new();
    let mut screen = busy(&sandbox, "-s front_end=nvrtc");
    let workers = |screen: &Screen| children(&sandbox, screen.id()).into_iter().filter(is_compiler).collect::<Vec<_>>();
    let first = workers(&screen);
    sandbox.write("slow.cu", format!("{SLOW}// saved\n"));
    screen.until("the stale worker to be replaced", |screen| {
        workers(screen).first().is_some_and(|id| !first.contains(id))
    });
    // SAFETY: sends a signal to a process that this test's own child started.
    unsafe { libc::kill(workers(&screen)[0], libc::SIGKILL) };
    screen.sees("ended without an answer").press("s-DQUICK\r").sees("› k");
}

#[test]
fn it_suspends_and_resumes() {
    let sandbox = Sandbox::new();
    // Only a job under a shell with job control can be stopped from the terminal.
    let mut command = sandbox.tui_command("saxpy.cu");
    command
        .get_argv_mut()
        .splice(..0, ["bash", "-c", "set -m; \"$0\" \"$1\"; echo suspended; read; fg"].map(Into::into));
    let mut screen = Screen::start(command, 100, 30);
    screen.sees("› saxpy").press("\x1a").sees("suspended").sees_no("Variants").press("\r").sees("Variants");
    assert!(screen.press(" ").sees("v1*").press("q").ends().success());
}

#[test]
fn a_pipe_is_no_terminal_and_a_mistyped_command_is_no_file() {
    let sandbox = Sandbox::new();
    sandbox.run("saxpy.cu").exits(2).says("needs a terminal");
    sandbox.run("biuld saxpy.cu").exits(2).says("did you mean `build`");
}

#[test]
fn a_closed_terminal_ends_it_even_where_hang_ups_are_not_signalled() {
    for is_controlling in [true, false] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.write("slow.cu", SLOW).tui_command("slow.cu");
        command.set_controlling_tty(is_controlling);
        let pty = portable_pty::native_pty_system().openpty(Default::default()).unwrap();
        let mut child = pty.slave.spawn_command(command).unwrap();
        let first_frame =
            std::io::BufRead::split(std::io::BufReader::new(pty.master.try_clone_reader().unwrap()), b'?');
        assert!(first_frame.flatten().any(|part| String::from_utf8_lossy(&part).contains("Options")));
        drop(pty);
        assert!(!child.wait().unwrap().success());
        assert_eq!(fs::read_dir(sandbox.path("../tmp")).unwrap().count(), 0);
    }
}

#[test]
fn memory_stays_flat_over_a_thousand_toggles() {
    let sandbox = Sandbox::new();
    let mut screen = Screen::start(sandbox.tui_command("saxpy.cu"), 80, 24);
    screen.sees("› saxpy").press(" 2").sees(".FTZ");
    let mut kilobytes_after = |toggles| {
        (0..toggles / 2).for_each(|_| _ = screen.press(" ").sees("[ ] fast_math").press(" ").sees("[x] fast_math"));
        let status = fs::read_to_string(format!("/proc/{}/status", screen.id())).unwrap();
        status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    // The first ones fill the undo history.
    let (before, after) = (kilobytes_after(200), kilobytes_after(1000));
    assert!(after < before + 2000, "from {before} kB to {after} kB");
}
