use std::path::Path;

use super::*;
use crate::asm::cubin;
use crate::asm::kernel::Parameter;
use crate::launch::plan::Contents;
use crate::project::Project;
use crate::support::arch::Arch;

fn module() -> Module {
    let variables = vec![cubin::Variable { symbol: "_ZN2ns7weightsE".into(), size: 16 }];
    Module { arch: Arch::DEFAULT, linked: true, kernels: vec![], variables }
}

fn kernel(sizes: &[u32]) -> Kernel {
    let parameters = sizes.iter().map(|&size| Parameter { offset: 0, size }).collect();
    Kernel { name: "k".into(), registers: 32, parameters, ..Kernel::default() }
}

fn plan_in(folder: &Path, table: &str, kernel: &Kernel) -> Result<PlannedLaunch> {
    let shape: String =
        ["grid", "block"].iter().filter(|key| !table.contains(*key)).map(|k| format!("{k} = 4\n")).collect();
    let project = Project::parse(&folder.join("k.warpdial.toml"), format!("[launch]\n{table}\n{shape}"))?;
    project.launch.unwrap().plan(&Names::from([("n".into(), 1000)]), &module(), kernel, &Signature::new())
}

fn plan(table: &str, sizes: &[u32]) -> Result<PlannedLaunch> {
    plan_in(Path::new("/p"), table, &kernel(sizes))
}

fn values_of(planned: &PlannedLaunch, name: &str) -> Vec<f64> {
    let buffer = planned.plan.buffers.iter().find(|buffer| buffer.name == name).unwrap();
    let mut bytes = vec![0; buffer.bytes() as usize];
    match buffer.contents.as_ref().unwrap() {
        Contents::Pattern(pattern) => {
            // It is made in two parts, as the worker's threads make it.
            let (head, tail) = bytes.split_at_mut(buffer.len as usize / 3 * buffer.element.size());
            pattern.write(buffer, 0, head);
            pattern.write(buffer, head.len() as u64, tail);
        }
        Contents::Chunks { .. } => panic!("only a recording has chunks"),
        Contents::Blob(id) => {
            bytes = planned.blobs.iter().find(|blob| blob.id == *id).unwrap().read(0, bytes.len()).unwrap();
        }
    }
    buffer.element.unpack(&bytes).map(|bits| buffer.element.decode(bits)).collect()
}

fn filled(argument: &str) -> Vec<f64> {
    let planned = plan(&format!("args = [{{ {argument} }}]"), &[8]).unwrap();
    values_of(&planned, &planned.plan.buffers[0].name)
}

#[test]
fn a_struct_is_laid_out_as_in_c() {
    let fields = "{ type = 'u8', value = 7 }, { type = 'f32', len = 'n' }, { type = 'i16', value = [-1, 2, 3] }, \
                  { type = 'float4', value = '1 / 2' }, { type = 'null' }";
    let value =
        &plan(&format!("args = [{{ type = 'struct', fields = [{fields}] }}]"), &[64]).unwrap().plan.parameters[0].value;
    assert_eq!((value.bytes[0], value.relocations[0].at), (7, 8));
    assert_eq!(value.bytes[16..22], [0xff, 0xff, 2, 0, 3, 0]);
    assert_eq!(value.bytes[32..48], 0.5f32.to_le_bytes().repeat(4));
}

#[test]
fn fills_have_their_distribution() {
    let moments = |values: Vec<f64>| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let variance = values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / values.len() as f64;
        [mean, variance].map(|moment| (moment * 10.0).round() / 10.0)
    };
    assert_eq!(moments(filled("type = 'f16', len = 50000, fill = { uniform = [1, 7] }")), [4.0, 3.0]);
    assert_eq!(moments(filled("type = 'f32', len = 50000, fill = { normal = [-3, 1] }")), [-3.0, 1.0]);
    assert_eq!(moments(filled("type = 'i8', len = 50000, fill = { integers = [-2, 3] }")), [0.0, 2.0]);
    assert_eq!(filled("type = 'i64', len = 4, fill = { sequence = ['n', -2] }"), [1000.0, 998.0, 996.0, 994.0]);
    assert_eq!(filled("type = 'u8x2', len = 2, fill = [1, 2, 3]"), [1.0, 2.0, 3.0, 1.0]);
    for len in [1, 2, 1000] {
        let shuffled = filled(&format!("type = 'u32', len = {len}, fill = 'permutation'"));
        assert_eq!(crate::bench::stats::sorted(&shuffled), (0..len).map(f64::from).collect::<Vec<_>>());
        assert!(len < 3 || !shuffled.is_sorted());
    }
}

#[test]
fn the_name_and_the_seed_choose_the_numbers() {
    let of = |more: &str| filled(&format!("type = 'f32', len = 8, {more}"));
    assert_eq!(of("name = 'a'"), of("name = 'a', role = 'inout'"));
    assert_ne!(of("name = 'a'"), of("name = 'b'"));
    assert_eq!(of("name = 'a', seed = 1"), of("name = 'b', seed = 1"));
}

#[test]
fn a_buffer_holds_the_same_wherever_it_stands() {
    let (a, b) = ("{ name = 'a', type = 'f32', len = 2 }", "{ name = 'b', type = 'f32', len = 2 }");
    let first = plan(&format!("args = [{a}, {b}]"), &[8, 8]).unwrap();
    let last = plan(&format!("args = [{b}, {{ type = 'i32', value = 1 }}, {a}]"), &[8, 4, 8]).unwrap();
    assert_eq!(values_of(&first, "a"), values_of(&last, "a"));
    assert_eq!(first.plan.problem(), last.plan.problem());
}

#[test]
fn a_plan_knows_a_file_by_its_contents_and_not_by_its_place() {
    let plan_with = |bytes: &str| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("x.bin"), bytes).unwrap();
        plan_in(folder.path(), "args = [{ type = 'u8', fill = { file = 'x.bin' } }]", &kernel(&[8])).unwrap().plan
    };
    assert_eq!(plan_with("same"), plan_with("same"));
    assert_ne!(plan_with("same"), plan_with("else"));
}

#[test]
fn files_of_each_format_give_their_elements() {
    let folder = tempfile::tempdir().unwrap();
    let data = [1.5f32, -2.0, 3.0].map(f32::to_le_bytes).concat();
    let npy = "{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }\n";
    let tensors = r#"{"w":{"dtype":"F32","shape":[3],"data_offsets":[4,16]},"b":{"dtype":"I32","shape":[1],"data_offsets":[0,4]}}"#;
    let whole = [
        ("x.npy", "", [b"\x93NUMPY\x01\x00", &[npy.len() as u8, 0][..], npy.as_bytes(), &data].concat()),
        (
            "x.safetensors",
            ", tensor = 'w'",
            [&tensors.len().to_le_bytes(), tensors.as_bytes(), &[0; 4], &data].concat(),
        ),
        ("x.dat", "", data.clone()),
    ];
    for (name, tensor, bytes) in whole {
        let open = |bytes: &[u8], more: &str| {
            std::fs::write(folder.path().join(name), bytes).unwrap();
            plan_in(
                folder.path(),
                &format!("args = [{{ {more}, fill = {{ file = '{name}'{tensor} }} }}]"),
                &kernel(&[8]),
            )
        };
        assert_eq!(values_of(&open(&bytes, "type = 'f32'").unwrap(), "arg0"), [1.5, -2.0, 3.0], "{name}");
        assert!(open(&bytes, "type = 'f32', len = 4").unwrap_err().message().contains("holds 3"), "{name}");
        assert!(open(&bytes, "type = 'f64'").is_err(), "{name}");
        let mut random = fastrand::Rng::with_seed(3);
        for end in 0..bytes.len() {
            assert!(open(&bytes[..end], "type = 'f32', len = 3").is_err(), "{name} cut at {end}");
            let mut damaged = bytes.clone();
            damaged[end] = random.u8(..);
            assert!(
                open(&damaged, "type = 'f32', len = 3").map_or(true, |planned| values_of(&planned, "arg0").len() == 3)
            );
        }
    }
}

#[test]
fn a_mistake_is_found_against_the_cubin_at_its_line() {
    let map = "type = 'tensor_map', element = 'f32'";
    let cases: [(&str, &[u32], &str); 12] = [
        ("args = []", &[8, 4], "takes 2 arguments (of 8, 4 bytes), and `args` lists 0"),
        ("args = [{ type = 'i32', value = 1 }]", &[8], "of 4 bytes, but argument 1 of `k` has 8"),
        ("args = [{ type = 'f32', len = 1 }]", &[4], "a pointer"),
        ("args = [{ type = 'i8', value = 'n' }]", &[1], "1000 does not fit in i8, which holds -128 to 127"),
        ("args = [{ type = 'i32', value = 0.5 }]", &[4], "whole numbers"),
        ("args = [{ type = 'f16', value = 1e6 }]", &[2], "does not fit in f16"),
        ("args = [{ type = 'f32', len = '1 - n' }]", &[8], "is -999"),
        ("args = [{ type = 'u8', len = 'n', fill = 'permutation' }]", &[8], "999 does not fit"),
        ("args = [{ same_as = 'x' }]", &[8], "an earlier buffer"),
        (&format!("args = [{{ {map}, shape = [8, 8], box = [8] }}]"), &[128], "as many in `box`"),
        ("symbols = [{ name = 'wieghts', type = 'f32', fill = 1 }]", &[], "did you mean `ns::weights`"),
        ("symbols = [{ name = 'weights', type = 'f32', len = 5 }]", &[], "16 bytes in the code, and 20 here"),
    ];
    for (table, sizes, part) in cases {
        let error = plan(table, sizes).unwrap_err();
        assert!(error.message().contains(part), "{table}: {error}");
        assert_eq!(error.first().unwrap().line, Some(2), "{table}");
    }
}

#[test]
fn an_obstacle_names_the_limit() {
    let obstacle = |table: &str, kernel: Kernel| {
        plan_in(Path::new("/p"), table, &kernel).unwrap().plan.obstacle(&module(), &kernel)
    };
    let cases = [
        ("block = [64, 32]", kernel(&[]), "64 × 32 threads, and a block has 1 to 1024"),
        ("block = 512", Kernel { registers: 168, ..kernel(&[]) }, "hold 384"),
        ("block = 512", Kernel { max_threads: Some(256), ..kernel(&[]) }, "allow 256"),
        ("grid = 'n / 2000'", kernel(&[]), "the grid has 0 blocks"),
        ("grid = [1, 65536]", kernel(&[]), "65535"),
        ("shared_bytes = '228 * 1024'", kernel(&[]), "sm_90 has 232448"),
        ("cluster = 3", kernel(&[]), "does not divide"),
        (
            "args = [{ type = 'tensor_map', element = 'f16', shape = [64, 64], box = [4, 8] }]",
            kernel(&[128]),
            "rows of 8",
        ),
    ];
    for (table, kernel, part) in cases {
        assert!(obstacle(table, kernel).unwrap().contains(part), "{table}");
    }
    assert_eq!(obstacle("block = 1024\nshared_bytes = '227 * 1024'\ncluster = 2", kernel(&[])), None);
}

#[test]
fn working_space_is_no_part_of_the_problem() {
    let problem = |len, role| {
        plan(&format!("args = [{{ type = 'f32', len = {len}, role = '{role}' }}]"), &[8]).unwrap().plan.problem()
    };
    assert_eq!(problem(1, "scratch"), problem(2, "scratch"));
    assert_ne!(problem(1, "out"), problem(2, "out"));
}
