//! A GPU behind a command. tests/cluster has the same with the real ssh and srun.

use serde_json::Value;

use crate::elsewhere::{SWEEP, finish, messages, send, start, table, until};
use crate::harness::{Run, Sandbox, binary};

fn times(bench: &Value) -> Vec<f64> {
    bench["variants"].as_array().unwrap().iter().map(|it| it["time_us"]["median"].as_f64().unwrap()).collect()
}

impl Sandbox {
    /// The prefix `./name`, which does `before` and then runs its program behind [`Sandbox::far`].
    fn prefix(&self, name: &str, before: &str) {
        self.script(name, &format!("{before}\nexec {} \"$@\"", self.far("")));
    }
}

#[test]
fn each_command_gives_what_it_gives_here_and_compiles_for_the_far_gpu() {
    let sandbox = Sandbox::for_elsewhere(86);
    sandbox.prefix("there", "echo 'Welcome \x1b[31m'; printf 'no end of line'; echo 'job 7 queued' >&2");
    let run = sandbox.run("bench scale.cu --via ./there --json").ok();
    assert_eq!((times(&run.json()), &run.json()["variants"][0]["arch"]), (vec![228.0, 132.0], &"sm_86".into()));
    assert_eq!(run.json()["conditions"]["highest_clock_mhz"], 1234);
    assert!(!run.err().contains('\x1b'));
    run.says("via `./there`: Welcome").says("via `./there`: no end of line").says("via `./there`: job 7 queued");

    let here = Run::of(&mut sandbox.with_driver("", &format!("{SWEEP} --json"))).ok().json();
    let there = sandbox.json(&format!("{SWEEP} --via ./there --fresh"));
    assert_eq!((table(&there), &there["reduced"]["settings"]), (table(&here), &here["reduced"]["settings"]));
    assert_eq!(there["timing"]["screens"][0]["via"], "./there");

    sandbox.write("scale.warpdial.toml", sandbox.read("scale.warpdial.toml") + "[budget]\ntime_us = 200");
    assert_eq!(sandbox.run("check scale.cu --via ./there --json").exits(1).json()["time_us"], 228.0);
    assert_eq!(sandbox.json("build scale.cu --via ./there")["arch"], "sm_86");
    assert_eq!(sandbox.json("doctor --via ./there")["gpus"][0]["arch"], "sm_86");
    sandbox.leaves_nothing_running();
}

#[test]
fn the_toolchain_follows_the_far_driver() {
    let sandbox = Sandbox::new().with("13.0").with("12.9");
    crate::stand_in_driver::Driver::new(12040, 80).install(&sandbox);
    let mut command = sandbox.on_machine(&format!("build saxpy.cu --json --via '{}'", sandbox.far("")));
    let built = Run::of(command.env_remove("LD_LIBRARY_PATH").env("PATH", "/usr/bin:/bin")).ok().json();
    assert_eq!((&built["arch"], &built["toolchain"]), (&"sm_80".into(), &"12.9".into()));
}

#[test]
fn the_program_and_the_inputs_cross_once_even_past_a_kernel_that_traps() {
    let sandbox = Sandbox::for_elsewhere(90);
    let input_bytes = 6 << 20;
    sandbox.write("x.bin", vec![1; input_bytes as usize]);
    sandbox.script("counted", &format!("tee crossed | {} \"$@\"", sandbox.far("")));
    let crossed = |line: &str| {
        let run = sandbox.run(&format!("{line} --via ./counted")).ok();
        (sandbox.path("crossed").metadata().unwrap().len(), run.err().contains("sending warpdial"))
    };
    let program_bytes = binary().metadata().unwrap().len();
    let (first, was_told) = crossed(SWEEP);
    assert_eq!(((first - program_bytes) / input_bytes, was_told), (1, true));
    std::fs::rename(sandbox.path("x.bin"), sandbox.path("z.bin")).unwrap();
    sandbox.write("scale.warpdial.toml", sandbox.read("scale.warpdial.toml").replace("x.bin", "z.bin"));
    let (second, was_told) = crossed("bench scale.cu");
    assert!(second < 100_000 && !was_told, "{second}");
}

#[test]
fn more_variants_take_no_more_round_trips_and_one_that_traps_among_them_is_blamed_alone() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.script("counted", &format!("tee crossed | {} \"$@\"", sandbox.far("")));
    let project = sandbox.read("scale.warpdial.toml");
    let with_blocks = |blocks: &[u32]| {
        let variants: String = blocks.iter().map(|block| format!("[variants.t{block}]\nparam.T = {block}\n")).collect();
        sandbox.write("scale.warpdial.toml", format!("{project}{variants}"));
        let json = sandbox.run("bench scale.cu --via ./counted --json").json();
        let crossed = std::fs::read(sandbox.path("crossed")).unwrap();
        let frames = String::from_utf8_lossy(&crossed).into_owned();
        let checks = frames.split("\nwarpdial-via frame").skip(1).filter(|frame| frame.contains("Check")).count();
        (json["variants"].as_array().unwrap().clone(), checks)
    };
    with_blocks(&[]);
    assert_eq!(with_blocks(&Vec::from_iter(40..60)).1, 2);
    let (variants, _) = with_blocks(&[40, 13, 41, 42]);
    let medians = Vec::from_iter(variants.iter().map(|variant| variant["time_us"]["median"].as_f64()));
    assert_eq!(medians, [Some(228.0), Some(132.0), Some(140.0), None, Some(141.0), Some(142.0)]);
    assert_eq!((&variants[3]["status"], &variants[5]["outputs"][0]["against"]), (&"failed".into(), &"base".into()));
}

#[test]
fn only_a_matching_warpdial_on_the_far_path_is_used() {
    let sandbox = Sandbox::for_elsewhere(90);
    let via = sandbox.far(&format!("PATH={}:/usr/bin:/bin", sandbox.path("bin").display()));
    sandbox.script("bin/warpdial", &format!("exec {} \"$@\"", binary().display()));
    assert!(!sandbox.run(&format!("bench scale.cu --via '{via}'")).ok().err().contains("sending"));
    sandbox.script("bin/warpdial", "echo 'warpdial 0.0.1, protocol 1'");
    sandbox.run(&format!("bench scale.cu --via '{via}'")).ok().says("sending warpdial");
}

#[test]
fn a_far_side_without_a_cache_folder_works_and_is_left_clean() {
    let sandbox = Sandbox::for_elsewhere(90);
    let via = sandbox.far(&format!("WARPDIAL_CACHE_DIR={}", sandbox.path("scale.cu/cache").display()));
    sandbox.run(&format!("bench scale.cu --via '{via}'")).ok().says("cannot be written");
    assert_eq!(std::fs::read_dir(sandbox.path("../tmp")).unwrap().count(), 0);
}

#[test]
fn a_way_that_leads_to_no_gpu_is_an_error_that_says_why() {
    let sandbox = Sandbox::for_elsewhere(90);
    let with_tool = |name: &str, body: &str| {
        sandbox.script(&format!("{name}/{name}"), body);
        sandbox.far(&format!("PATH={}:/usr/bin:/bin", sandbox.path(name).display()))
    };
    sandbox.script("refused", "echo 'Permission denied (publickey).' >&2; exit 255");
    sandbox.script("deaf", "exec \"$@\" </dev/null");
    sandbox.script("labelled", &format!("{} \"$@\" | sed -u 's/^/0: /'", sandbox.far("")));
    for (via, expected) in [
        ("no-such-ssh host".into(), "no-such-ssh: no such file"),
        ("./refused".into(), "`./refused` ended (exit status: 255): Permission denied (publickey)."),
        ("./deaf".into(), "pass its input on"),
        ("./labelled".into(), "does not pass data on unchanged"),
        (with_tool("uname", "echo Linux riscv64"), "this binary cannot run (it is Linux riscv64"),
        (with_tool("chmod", "true"), "this binary cannot run (Permission denied); install the same release there"),
        (sandbox.far("LD_LIBRARY_PATH="), "no GPU behind `env"),
    ] {
        let run = sandbox.run(&format!("bench scale.cu --json --via '{via}'")).exits(3).says(expected);
        assert_eq!(run.json()["variants"][0]["time_us"], Value::Null);
    }
    let built = sandbox.json("build scale.cu --via ./refused");
    assert!(messages(&built, "link")[0].starts_with("the default target and toolchain follow no GPU"));
    sandbox.leaves_nothing_running();
}

#[test]
fn flags_that_cannot_be_followed_are_refused() {
    let sandbox = Sandbox::for_elsewhere(90);
    for (line, expected) in [
        ("bench scale.cu --via 'ssh \"a'", "quotes closed"),
        ("bench scale.cu --via ''", "it takes a command"),
        ("bench scale.cu --via a --via b", "several --via"),
        ("--via a tune scale.cu --via b", "both before and after"),
        ("bench scale.cu --gpu 0 --gpu 1", "several --gpu"),
        ("tune scale.cu --gpu all,0", "--gpu all names every GPU"),
        ("launch scale.cu --via a", "`launch` cannot use --via"),
        ("record --via a -- true", "`record` cannot use --via"),
        ("run scale.cu --via a -- true", "`run` cannot use --via"),
        ("tune scale.cu --slurm 2 --via a", "`tune --slurm` cannot use --via"),
    ] {
        sandbox.run(line).exits(2).says(expected);
    }
}

#[test]
fn the_flag_beats_the_project_which_needs_consent_and_beats_the_configuration() {
    let sandbox = Sandbox::for_elsewhere(86);
    // A command from a file runs in that file's folder.
    for (name, file) in [("configured", "../config/configured"), ("of-project", "of-project"), ("typed", "typed")] {
        sandbox.prefix(file, &format!("echo {name} >> {}", sandbox.path("used").display()));
    }
    sandbox.write("../config/config.toml", "\u{feff}via = './configured'\r\ntheme = 'none of that name'\r\n");
    // A command that only compiles waits for no login or queue.
    assert!(messages(&sandbox.json("build scale.cu"), "link")[0].contains("none has been found behind"));
    sandbox.run("bench scale.cu").ok();
    let built = sandbox.json("build scale.cu");
    assert!(built["arch"] == "sm_86" && messages(&built, "link")[0].contains("last found behind `./configured`"));
    assert_eq!(sandbox.json("build scale.cu --via local")["arch"], "sm_90");

    sandbox.write("scale.warpdial.toml", format!("via = './of-project'\n{}", sandbox.read("scale.warpdial.toml")));
    sandbox.run("bench scale.cu").exits(2).says("run `./of-project` to reach a GPU");
    sandbox.run("scan .").exits(2).says("consent");
    sandbox.run("bench scale.cu --via ./typed").ok().says("the project's via = `./of-project` is not used");
    Run::of(sandbox.command("bench ../scale.cu --trust").current_dir(sandbox.path("driver"))).ok();
    assert_eq!(sandbox.read("used"), "configured\ntyped\nof-project\n");

    for misplaced in ["Via = 'ssh host'", "[keys]\nvia = 'ssh host'"] {
        sandbox.write("../config/config.toml", misplaced).run("bench saxpy.cu").exits(2).says("has no effect here");
    }

    sandbox.write("../config/config.toml", "\nvia = ['ssh', 'host']");
    sandbox.run("build saxpy.cu").exits(2).says("config.toml:2");
}

#[test]
fn a_link_that_is_lost_blames_no_variant_and_keeps_no_time() {
    let sandbox = Sandbox::for_elsewhere(90);
    let via = sandbox.far("STAND_IN_LAUNCH_MS=200");
    for (signal, expected) in [(libc::SIGKILL, "ended ("), (libc::SIGSTOP, "has passed nothing on for 3 s")] {
        sandbox.forget_launches();
        let bench =
            start(sandbox.command(&format!("bench scale.cu --json --via '{via}'")).env("WARPDIAL_VIA_TIMEOUT", "3"));
        until("some samples", || sandbox.launches().len() > 3);
        sandbox.signal_far("relay", signal);
        let json = finish(bench).exits(3).json();
        let message = messages(&json, "link")[0];
        assert!(message.starts_with("the link to the GPU was lost") && message.contains(expected), "{message}");
        assert_eq!(json["variants"], Value::Null);
        sandbox.leaves_nothing_running();
    }
}

#[test]
fn a_link_that_stalls_while_the_program_crosses_is_given_up() {
    let sandbox = Sandbox::for_elsewhere(90);
    let some = "dd bs=1M count=1 2>/dev/null; head -c 500000; exec sleep 600";
    sandbox.script("stalls", &format!("({some}) | {} \"$@\"", sandbox.far("")));
    let run = Run::of(sandbox.command("bench scale.cu --via ./stalls").env("WARPDIAL_VIA_TIMEOUT", "2"));
    assert!(!run.exits(3).says("has passed nothing on for 4 s").err().contains("its queue"));
    sandbox.leaves_nothing_running();
    assert_eq!(std::fs::read_dir(sandbox.path("../far/programs")).unwrap().count(), 0);
}

#[test]
fn nothing_is_left_running_however_this_end_goes() {
    let sandbox = Sandbox::for_elsewhere(90);
    // In a session of its own, the far side is out of the reach of signals, as on another machine.
    let via = format!("setsid --fork --wait {}", sandbox.far("STAND_IN_LAUNCH_MS=200"));
    for signal in [libc::SIGINT, libc::SIGKILL, libc::SIGSTOP] {
        sandbox.forget_launches();
        let mut bench =
            start(sandbox.command(&format!("bench scale.cu --via '{via}'")).env("WARPDIAL_VIA_TIMEOUT", "3"));
        until("a launch", || !sandbox.launches().is_empty());
        send(signal, bench.id() as i32);
        sandbox.leaves_nothing_running();
        bench.kill().unwrap();
        assert!(!finish(bench).err().contains("error"));
    }
}

#[test]
fn a_slow_link_is_named_and_changes_no_time() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.send_program_ahead();
    let delay = "while dd bs=1M count=1 of=part 2>/dev/null && [ -s part ]; do sleep 0.1; cat part; done";
    sandbox.script("slow", &format!("{delay} | {} \"$@\"", sandbox.far("")));
    let run = sandbox.run("bench scale.cu --via ./slow --json").ok().says("a round trip takes");
    assert_eq!(times(&run.json()), [228.0, 132.0]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_real_gpu_behind_a_prefix_times_profiles_and_survives_faults() {
    let sandbox = Sandbox::new();
    // The far side has the driver and the file tools, and finds no CUPTI.
    std::fs::create_dir(sandbox.path("bin")).unwrap();
    for tool in ["sh", "mkdir", "uname", "find", "mktemp", "head", "wc", "chmod", "mv", "touch"] {
        std::os::unix::fs::symlink(format!("/usr/bin/{tool}"), sandbox.path("bin").join(tool)).unwrap();
    }
    let libraries = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let driver = Vec::from_iter(libraries.split(':').filter(|folder| !folder.contains("cuda"))).join(":");
    let [bin, cache] = ["bin", "../far"].map(|name| sandbox.path(name).display().to_string());
    let via = format!("env -i PATH={bin} LD_LIBRARY_PATH={driver} WARPDIAL_CUDA_FOLDERS= WARPDIAL_CACHE_DIR={cache}");
    let statuses =
        |json: Value| Vec::from_iter(json["variants"].as_array().unwrap().iter().map(|it| it["status"].clone()));
    let [here, there] =
        ["local", &via].map(|via| sandbox.run(&format!("bench faults.warpdial.toml --json --via '{via}'")));
    assert_eq!(statuses(there.exits(1).json()), statuses(here.json()));

    let profile = sandbox.run(&format!("profile transpose.warpdial.toml --json --via '{via}'"));
    let profile = profile.ok().says("libnvperf_host.so (").json();
    assert_eq!(profile["variants"][0]["findings"][0]["code"], "uncoalesced");
    sandbox.leaves_nothing_running();
}
