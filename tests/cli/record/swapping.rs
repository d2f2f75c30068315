//! `run` on a real GPU.

use super::{Lab, add, edit};
use crate::export::shell;
use crate::harness::Run;

impl Lab {
    /// Runs the program with a variant of a recording that has these lines.
    fn swap(&self, name: &str, lines: &str, arguments: &str) -> Run {
        let file = format!("rec/{name}.warpdial.toml");
        let saved = self.read(&file);
        add(self, name, &format!("[variants.it]\n{lines}"));
        let run = self.run(&format!("run {file} --variant it --json -- ./app {arguments}"));
        self.write(&file, saved);
        run
    }
}

#[track_caller]
fn assert_counts(run: &Run, replaced: u64, left_alone: u64) {
    let json = run.json();
    assert_eq!((&json["replaced"], &json["left_alone"]), (&replaced.into(), &left_alone.into()), "{json:#}");
}

#[test]
#[ignore = "needs a GPU"]
fn the_program_prints_the_variant_s_result() {
    let lab = Lab::built("-arch=native -lineinfo programs/pointer_table.cu");
    lab.record("-- ./app").ok();
    let run = lab.swap("sum_rows", "define.SCALE = 2", "").ok().says("out 1439.2\n").says("may change the program's");
    assert_counts(&run, 3, 0);
    assert_eq!(run.json()["exit_status"], 0);
    // A source needs no recording.
    let run = lab.run("run programs/pointer_table.cu -D SCALE=2 -- ./app").ok().says("replaced 3 of 3 launches");
    assert_eq!(run.out(), "out 1439.2\n");
}

#[test]
#[ignore = "needs a GPU"]
fn the_variant_gets_the_program_s_constants() {
    let lab = Lab::built("-arch=native -lineinfo programs/same_output.cu");
    lab.record("-- ./app").ok();
    assert_counts(&lab.swap("blur", "fast_math = true", "").ok().says("out 7\n"), 5, 0);
}

#[test]
#[ignore = "needs a GPU"]
fn variables_graphs_clusters_threads_and_the_status_carry_over() {
    let lab = Lab::with_kinds();
    lab.record("-- ./app loop count cluster cooperative").ok();
    assert_counts(&lab.swap("count", "define.FAULT = 1", "count").ok().says("calls 48"), 3, 0);
    let other = "ptxas.opt_level = 1";
    assert_counts(&lab.swap("twice", other, "graph short threads").ok().says("graph 16 cudaSuccess"), 205, 0);
    assert_counts(&lab.swap("clustered", other, "cluster").ok().says("cluster 64 cudaSuccess"), 1, 0);
    assert_counts(&lab.swap("together", other, "cooperative fail").exits(7).says("cooperative 41 cudaSuccess"), 1, 0);
    assert_counts(&lab.swap("twice", other, "step").exits(1).says("never launched it"), 0, 0);
}

#[test]
#[ignore = "needs a GPU"]
fn another_tile_replaces_only_launches_like_the_recorded_one() {
    let lab = Lab::with_kinds();
    lab.record("-- ./app loop").ok();
    edit(&lab, "rec/twice.warpdial.toml", "grid = [256]\nblock = [256]", "grid = ['65536 / TILE']\nblock = ['TILE']");
    edit(&lab, "rec/twice.warpdial.toml", "[base]", "[base]\ndefine.TILE = 256");
    let run =
        lab.swap("twice", "define.TILE = 4", "loop short").ok().says("loop 16 cudaSuccess").says("another argument 3");
    assert_counts(&run, 3, 1);

    shell(&lab, "nvcc -o app -arch=native -DFAULT=2 programs/kinds.cu").ok();
    lab.swap("twice", "", "loop").exits(1).says("loop 16 cudaSuccess").says("record it again");
}

#[test]
#[ignore = "needs a GPU"]
fn the_variant_works_on_the_program_s_own_variables_from_any_stream() {
    let lab = Lab::built("-arch=native -lineinfo programs/variables.cu");
    assert_eq!(lab.run("run programs/variables.cu -D STEP=2 -- ./app").ok().out(), "out 12800 12800 12800\n");
    lab.run("record -- ./app").says("it is passed a pointer into `total`");
}

#[test]
#[ignore = "needs a GPU"]
fn variables_that_may_not_be_a_rebuilt_program_s_are_named() {
    let lab = Lab::built("-arch=native -lineinfo programs/variables_in_doubt.cu");
    let run = |flags: &str| lab.run(&format!("run programs/variables_in_doubt.cu {flags} -- ./app"));
    let plain = run("").ok().says("out 100\n");
    assert!(!plain.err().contains("rebuilt program"), "{}", plain.err());
    run("-D CHANGE=1").ok().says("the program does not have `bias`");
    run("-D CHANGE=2").ok().says("takes the address of a `__constant__` variable");
    run("-D CHANGE=3").exits(1).says("`text` has another initialiser");
}

#[test]
#[ignore = "needs a GPU"]
fn a_described_shape_that_follows_a_macro_must_be_the_program_s() {
    let lab = Lab::with_kinds();
    let args =
        "{ type = 'f32', len = 65536, role = 'out' }, { type = 'f32', len = 65536 }, { type = 'i32', value = 65536 }";
    let launch = format!("[launch]\ngrid = '65536 / TILE'\nblock = 'TILE'\nargs = [{args}]");
    lab.write("programs/kinds.warpdial.toml", format!("kernel = 'twice'\n{launch}"));
    lab.run("run programs/kinds.cu -D TILE=128 -- ./app loop").exits(1).says("loop 16").says("another grid");
    lab.run("run programs/kinds.cu -D TILE=256 -- ./app loop short").ok().says("replaced 4 of 4");
}
