//! The manual's commands run as they are written, and its links lead somewhere. `--nocapture` lists how far each got.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

use crate::harness::{GIT_USER, Run, Sandbox, binary};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Only these are on the `PATH`. So a command that wants `ssh`, `srun`, `sbatch` or `docker` finds that it lacks them.
const PROGRAMS: [&str; 10] = ["bash", "sh", "cat", "cp", "mkdir", "sed", "git", "jq", "gcc", "g++"];

/// These would build or download something, so they are only parsed, with `--help`.
const PARSED_ONLY: [&str; 2] = ["cargo ", "warpdial toolchain install"];

/// Files that stand for the reader's own, or that only a run on a GPU makes. A command may stop for lack of one.
const PLACEHOLDERS: [&str; 8] =
    ["k.cu", "kernel.cu", "my_kernel.cu", "gemm.cu", "rec", "1.json", "merged.json", "sweep.json"];

/// The arguments of a page's script.
const SCRIPT_ARGUMENTS: [(&str, &str); 1] = [("docs/pull-requests.md", "HEAD")];

/// Each page's path from the root, with its text.
fn pages() -> Vec<(String, String)> {
    let mut names = vec!["README.md".to_owned()];
    for entry in fs::read_dir(Path::new(ROOT).join("docs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".md") {
            names.push(format!("docs/{name}"));
        }
    }
    names.sort();
    names.into_iter().map(|name| (name.clone(), fs::read_to_string(Path::new(ROOT).join(name)).unwrap())).collect()
}

/// A block that starts with `set -e` is a script, and so one command.
fn commands(page: &str) -> Vec<String> {
    let mut commands = Vec::new();
    for rest in page.split("```sh\n").skip(1) {
        let block = rest.split("```").next().unwrap();
        if block.starts_with("set -e") {
            commands.push(block.to_owned());
            continue;
        }
        for line in block.replace("\\\n", " ").lines() {
            let command = line.split(" #").next().unwrap().trim();
            if !command.is_empty() && !command.starts_with('#') {
                commands.push(command.to_owned());
            }
        }
    }
    commands
}

/// The shell of someone who follows one page.
struct Reader {
    sandbox: Sandbox,
    folder: PathBuf,
}

impl Reader {
    /// It starts in a repository of the examples, with a configured build and an edit that is not committed.
    fn new() -> Self {
        let sandbox = Sandbox::new();
        fs::create_dir_all(sandbox.path("bin")).unwrap();
        for program in PROGRAMS {
            let path = std::env::var_os("PATH").unwrap();
            let found = std::env::split_paths(&path).map(|folder| folder.join(program)).find(|path| path.exists());
            symlink(found.expect(program), sandbox.path("bin").join(program)).unwrap();
        }
        symlink(binary(), sandbox.path("bin/warpdial")).unwrap();
        symlink(env!("CARGO"), sandbox.path("bin/cargo")).unwrap();
        let folder = sandbox.path("project");
        let entry = serde_json::json!({ "directory": folder, "file": "saxpy.cu", "command": "nvcc -c saxpy.cu" });
        sandbox.write("project/build/compile_commands.json", format!("[{entry}]"));
        sandbox.script("project/train", "exit 0");
        sandbox.write("project/.gitignore", "assets\nbuild\n");

        let mut reader = Self { sandbox, folder };
        let examples = format!("'{ROOT}'/assets/examples/*");
        reader.run(&format!("mkdir -p ci assets/examples && cp {examples} assets/examples"), "").ok();
        reader.run(&format!("cp {examples} ../transpose.* ."), "").ok();
        reader.run("git init -qb main && git add . && git commit -qm Start", "").ok();
        let saxpy = reader.sandbox.read("project/saxpy.cu");
        assert!(saxpy.contains("+ y[i]"));
        reader.sandbox.write("project/saxpy.cu", saxpy.replace("+ y[i]", "- y[i]"));
        reader
    }

    fn run(&mut self, command: &str, arguments: &str) -> Run {
        let last_folder = self.sandbox.path("last_folder");
        let mut bash = Command::new(self.sandbox.path("bin/bash"));
        let script = format!("trap \"pwd > '{}'\" EXIT; export {GIT_USER}\n{command}", last_folder.display());
        bash.args(["-o", "pipefail", "-c", &script, "manual"]).args(arguments.split_whitespace());
        bash.current_dir(&self.folder).envs(self.sandbox.environment());
        bash.env("PATH", self.sandbox.path("bin")).env("CUDA_VISIBLE_DEVICES", "");
        let run = Run::of(&mut bash);
        self.folder = self.sandbox.read("last_folder").trim_end().into();
        run
    }

    /// Says how far the command got, or else what is wrong with it.
    fn follow(&mut self, command: &str, arguments: &str) -> Result<&'static str, String> {
        let is_parsed_only = PARSED_ONLY.iter().any(|start| command.starts_with(start));
        let mut line = command.replace("/tmp", &self.sandbox.root().join("tmp").display().to_string());
        if is_parsed_only {
            line += " --help";
        }
        let run = self.run(&line, arguments);
        let output = run.out() + &run.err();
        let has_parsed = !output.contains("try '--help'");
        let is_lacking = |word: &str| PLACEHOLDERS.contains(&word) && !self.folder.join(word).exists();
        match run.0.status.code() {
            Some(0) if is_parsed_only => Ok("parsed"),
            Some(0) => Ok("ran"),
            Some(3) => Ok("lacks a GPU"),
            Some(2) if output.contains("the TUI needs a terminal") => Ok("lacks a terminal"),
            Some(2) if has_parsed && command.split([' ', '/']).any(is_lacking) => Ok("lacks its file"),
            status => Err(format!("exits with {status:?}\n{output}")),
        }
    }
}

/// What is wrong with the commands of a page.
fn follow_page(name: &str, commands: &[String]) -> Vec<String> {
    let arguments = SCRIPT_ARGUMENTS.iter().find(|(page, _)| *page == name).map_or("", |(_, arguments)| arguments);
    let (mut reader, mut faults) = (Reader::new(), Vec::new());
    for command in commands {
        match reader.follow(command, arguments) {
            Ok(outcome) => println!("{outcome}: {name}: {}", command.lines().next().unwrap()),
            Err(fault) => faults.push(format!("{name}: {command}\n{fault}")),
        }
    }
    faults
}

#[test]
fn each_command_runs_or_stops_only_for_what_a_test_lacks() {
    let mut pages: Vec<_> = pages().into_iter().map(|(name, text)| (name, commands(&text))).collect();
    pages.retain(|(_, commands)| !commands.is_empty());
    assert!(pages.iter().any(|(name, _)| name == "README.md"));
    let faults: Vec<_> = std::thread::scope(|scope| {
        let readers = Vec::from_iter(pages.iter().map(|(name, commands)| scope.spawn(|| follow_page(name, commands))));
        readers.into_iter().flat_map(|reader| reader.join().unwrap()).collect()
    });
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_wrong_flag_setting_or_file_in_a_page_would_be_caught() {
    let page = "```sh\nwarpdial build k.cu --fast\nwarpdial build saxpy.cu \\\n  -s fast_maths  # two lines\n```\n\
                ```sh\nwarpdial build sgem.cu --json | jq .\nwarpdial bench saxpy.cu --variant nobody\nssh host\n```";
    assert_eq!(follow_page("page.md", &commands(page)).len(), 5);
}

/// An example is a block of one command, with a block of its output straight after it. That may leave out lines and
/// their ends.
#[test]
fn the_output_that_a_page_shows_is_what_its_command_prints() {
    let example = Regex::new("```sh\n(warpdial .*)\n```\n\n```\n([^`]*(?:`[^`]+)*)```").unwrap();
    let single_spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (mut reader, mut checked, mut stale) = (Reader::new(), 0, Vec::new());
    // The examples have no build of their own.
    fs::remove_dir_all(reader.folder.join("build")).unwrap();
    for (name, text) in pages() {
        for found in example.captures_iter(&text) {
            let run = reader.run(&found[1], "").ok();
            let printed = single_spaced(&(run.out() + &run.err()));
            for line in found[2].lines().filter(|line| !printed.contains(&single_spaced(line))) {
                stale.push(format!("{name}: {}: {line}", &found[1]));
            }
            checked += 1;
        }
    }
    assert!(checked > 0 && stale.is_empty(), "{stale:#?}");
}

/// The text outside its fenced blocks.
fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// The anchors that GitHub gives the page's headings.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|&c| c.is_alphanumeric() || c == '-' || c == '_').collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn each_relative_link_and_anchor_resolves() {
    let link = Regex::new(r#"(?:\]\(|(?:src|href)=")([^)"\s]+)"#).unwrap();
    let code = Regex::new("`[^`\n]*`").unwrap();
    let (mut checked, mut broken) = (0, Vec::new());
    for (name, text) in pages() {
        let page = Path::new(ROOT).join(&name);
        for found in link.captures_iter(&code.replace_all(&prose(&text), "")).filter(|found| !found[1].contains("://"))
        {
            let (file, anchor) = found[1].split_once('#').unwrap_or((&found[1], ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|own| own == anchor);
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{name}: {}", &found[1]));
            }
            checked += 1;
        }
    }
    assert!(checked > 0 && broken.is_empty(), "{broken:#?}");
}
