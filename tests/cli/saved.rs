//! Files as people save them give the clean file's result, and files that cannot work get a clear error.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::harness::Sandbox;
use crate::inputs::{FRONT_ENDS, SIZED};

/// Each way of saving a text whose comments hold `é`.
fn encodings(text: &str) -> [(&'static str, Vec<u8>); 5] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        ("a byte-order mark", format!("\u{feff}{text}").into()),
        ("UTF-16 LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("Latin-1", text.chars().map(|c| c as u8).collect()),
    ]
}

#[test]
fn every_encoding_gives_the_clean_code() {
    for front_end in FRONT_ENDS {
        let sandbox = Sandbox::new();
        let source = format!("// é\n#include \"size.h\"\n#define B 1\n{SIZED}");
        let files = [
            ("k.cu", &*source),
            ("size.h", "// é\n#define SIZE \\\n (A * B)\n"),
            ("k.warpdial.toml", "# é\n[base]\ndefine.A = 8\ndefine.B = 3\n"),
        ];
        for encoding in 0..encodings("").len() {
            for (name, text) in files {
                sandbox.write(name, &encodings(text)[encoding].1);
            }
            let kernel = sandbox.kernel(&format!("k.cu -s front_end={front_end}"));
            assert_eq!(kernel["shared_bytes"], 24, "{front_end}, {}", encodings("")[encoding].0);
        }
    }
    let sandbox = Sandbox::new();
    let hash = |file| sandbox.json(&format!("build {file}"))["kernels"][0]["code_hash"].clone();
    for (encoding, bytes) in encodings(&format!("// é\n{}", sandbox.read("triton_softmax.ptx"))) {
        sandbox.write("saved.PTX", bytes);
        assert_eq!(hash("saved.PTX"), hash("triton_softmax.ptx"), "{encoding}");
    }
}

#[test]
fn every_name_and_place_gives_the_clean_code() {
    for front_end in FRONT_ENDS {
        let sandbox = Sandbox::new();
        let hash = |file: &str| sandbox.kernel(&format!("'{file}' -s front_end={front_end}"))["code_hash"].clone();
        let clean = hash("inlined/main.cu");
        sandbox
            .write("my ядра 核/-k é.CU", sandbox.read("inlined/main.cu"))
            .write("my ядра 核/square.cuh", sandbox.read("inlined/square.cuh"));
        symlink("inlined", sandbox.path("alias")).unwrap();
        symlink("inlined/main.cu", sandbox.path("link.cu")).unwrap();
        let set_mode =
            |mode| fs::set_permissions(sandbox.path("my ядра 核"), fs::Permissions::from_mode(mode)).unwrap();
        set_mode(0o555);
        for file in ["my ядра 核/-k é.CU", "alias/main.cu", "link.cu"] {
            assert_eq!(hash(file), clean, "{front_end}, {file}");
        }
        assert_eq!(fs::read_dir(sandbox.path("my ядра 核")).unwrap().count(), 2);
        set_mode(0o755);
    }
}

#[test]
fn what_is_no_source_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.run("build saxpy.cu -o whole.cubin").ok();
    let cubin = fs::read(sandbox.path("whole.cubin")).unwrap();
    sandbox
        .write("cut.cubin", &cubin[..cubin.len() / 2])
        .write("foreign.cubin", fs::read("/bin/sh").unwrap())
        .write("empty.cubin", "");
    sandbox
        .write("empty.cu", " \n")
        .write("empty.ptx", "")
        .write("nul.cu", "\n\0__global__ void k() {}")
        .write("folder.cu/a", "");
    sandbox
        .write("plain.cu", "__device__ int f() { return 1; }")
        .write("includes.cu", "#include \"fifo.cu\"\n__global__ void k() {}");
    sandbox.write(
        "computed.cu",
        "#define TEXT(x) #x\n#define NAME(x) TEXT(x.cu)\n#include NAME(fifo)\n__global__ void k() {}",
    );
    assert!(Command::new("mkfifo").arg(sandbox.path("fifo.cu")).status().unwrap().success());
    for (arguments, why) in [
        ("empty.cu", "empty"),
        ("empty.ptx", "empty"),
        ("nul.cu", "nul.cu:2: error: this file has a NUL"),
        ("plain.cu", "no kernel"),
        ("cut.cubin", "cubin"),
        ("empty.cubin", "cubin"),
        ("foreign.cubin", "cubin"),
        ("folder.cu", "a folder"),
        ("fifo.cu", "a pipe"),
        ("includes.cu", "a pipe"),
        ("computed.cu", "a pipe"),
        ("includes.cu -s front_end=nvcc", "a pipe"),
    ] {
        sandbox.run(&format!("build --timeout 60 {arguments}")).exits(2).says(why);
    }
}

#[test]
fn blow_ups_end_with_their_cause_and_not_at_the_time_limit() {
    let sandbox = Sandbox::new();
    let chain: String = (1..=50).map(|n| format!("#define A{n} A{0} + A{0}\n", n - 1)).collect();
    let kernel = |value: &str| format!("__global__ void k(int* x) {{ *x = {value}; }}");
    let doubling = "template <class> struct L; template <class> struct R;\n\
        template <int N, class T> struct B { enum { v = B<N - 1, L<T>>::v + B<N - 1, R<T>>::v }; };\n\
        template <class T> struct B<0, T> { enum { v = 1 }; };\n";
    for (source, why) in [
        (format!("{chain}{}", kernel("A50")), "k.cu:51: error[blow-up]"),
        (format!("template <int N> struct B {{ enum {{ v = B<N + 1>::v }}; }};\n{}", kernel("B<0>::v")), "recursion"),
        (format!("{doubling}{}", kernel("B<60, int>::v")), "WARPDIAL_MAX_MEMORY_MB"),
        (kernel(&format!("{}1{}", "(".repeat(1_000_000), ")".repeat(1_000_000))), "nesting"),
        ("#include \"k.cu\"\n".into(), "include"),
    ] {
        // nvcc has the stack for that nesting.
        for front_end in FRONT_ENDS.into_iter().filter(|front_end| (*front_end, why) != ("nvcc", "nesting")) {
            // A quarter of the usual limit, to be quick.
            let mut command = sandbox.write("k.cu", &source).command(&format!("build k.cu -s front_end={front_end}"));
            crate::harness::Run::of(command.env("WARPDIAL_MAX_MEMORY_MB", "256")).exits(1).says(why);
        }
    }
}

#[test]
fn escape_sequences_never_reach_the_terminal() {
    let sandbox = Sandbox::new();
    let title = "\x1b]0;title\x07\u{9b}2J";
    sandbox.write(
        &format!("{title}.cu"),
        format!("#define N 1 /* {title} */ + 1\n#warning {title}\n__global__ void k() {{ int unused; /* {title} */ }}"),
    );
    sandbox.write("bad.cu", format!("#include \"{title}.h\"\n")).write("bad.warpdial.toml", "kernel = \"\\u001b[2J\"");
    for front_end in FRONT_ENDS {
        for file in [&format!("'{title}.cu' -D N=2"), &format!("'{title}.cu' -k '{title}'"), "bad.cu", "bad.cu --json"]
        {
            let run = sandbox.run(&format!("build {file} -s front_end={front_end}"));
            let all = run.out() + &run.err();
            assert!(all.contains("title") && !all.contains(['\x1b', '\x07', '\u{9b}']), "{all:?}");
        }
    }
}
