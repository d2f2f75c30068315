//! The comment and the page for a pull request, and the manual's recipe for CI.

use crate::harness::{Sandbox, binary};
use crate::history::{commit, git};
use crate::scan::{make_sgemm_spill, project};

#[test]
fn the_manual_s_recipe_reports_on_a_branch_and_fails_it_for_new_spills() {
    let manual = include_str!("../../docs/pull-requests.md");
    let blocks: Vec<_> = manual.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let block_with = |word: &str| *blocks.iter().find(|block| block.contains(word)).unwrap();
    let sandbox = project();
    sandbox.script("repo/ci/kernels.sh", block_with("merge-base"));
    let variables = sandbox.environment().map(|(name, value)| format!("{name}='{}'", value.display())).join(" ");
    let setup = format!("export {variables} PATH='{}':$PATH", binary().parent().unwrap().display());
    git(&sandbox, &format!("{setup} && {}", block_with("> ci/kernels.json")));
    commit(&sandbox, "Watch the kernels");
    git(&sandbox, "git switch -qc topic");
    let run = || git(&sandbox, &format!("{setup} && ci/kernels.sh main; echo status $?"));
    run().says("status 0");
    assert!(sandbox.read("repo/kernels.md").contains("3 identical"));

    make_sgemm_spill(&sandbox);
    git(&sandbox, "git commit -qam 'Widen the tile'");
    run().says("status 1").says("spill_bytes is");
    let comment = sandbox.read("repo/kernels.md");
    for part in ["1 changed, 2 identical, 1 with spills (1 new)", "| changed", "<details>", "```diff"] {
        assert!(comment.contains(part), "no `{part}` in:\n{comment}");
    }
    assert!(!comment.contains("saxpy"));
    let page = sandbox.read("repo/kernels.html");
    assert!(page.contains("STL") && page.contains("saxpy") && !page.contains("://") && !page.contains("src="));
}

#[test]
fn a_comment_fits_however_much_has_changed_and_names_stay_text() {
    let sandbox = Sandbox::new();
    let source = |factor: u32| {
        let instances: String = (0..300).map(|n| format!("template __global__ void k<{n}>(float*);\n")).collect();
        format!(
            "template <int N> __global__ void k(float* x) {{ for (int i = 0; i < 9; i++) x[i] *= N + {factor}; }}\n{instances}"
        )
    };
    let [old, new] = ["old/<b>|@team`.cu", "new/<b>|@team`.cu"];
    sandbox.write(old, source(3)).write(new, source(4));
    for sides in ["old new".to_owned(), format!("'{old}' '{new}'")] {
        sandbox.run(&format!("diff {sides} -o d.md -o d.html -o d.csv")).ok();
        let (comment, page) = (sandbox.read("d.md"), sandbox.read("d.html"));
        assert!(comment.len() < 65_536 && comment.contains("And 260 kernels besides"), "{comment}");
        let outside_fences = comment.split("```").step_by(2).flat_map(str::lines);
        assert!(outside_fences.filter(|line| line.contains("@team")).all(|line| line.contains("`` ")), "{comment}");
        assert!(!page.contains("<b>") && page.contains("k&lt;299&gt;"));
        assert_eq!(sandbox.read("d.csv").lines().count(), 301);
    }
    sandbox.run("diff old new -o d.txt").exits(2).says(".md or .html");
}
