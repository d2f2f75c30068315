//! Replays a capture with the code that the program ran, finds its outputs, and writes it down with its project file.

use super::code::{Code, Subject};
use super::outputs::{self, Span};
use super::parameters::Use;
use super::project_file;
use crate::bench::{Candidate, Session};
use crate::engine::{Compiled, Machine};
use crate::gpu::protocol::Zeros;
use crate::launch::plan::DEFAULT_TIMEOUT_S;
use crate::launch::recording::{DATA_FOLDER, RecordedArgument, Recording, Region, StoredRecording};
use crate::project::{BASE, Project};
use crate::record::{Capture, Folder, Footprint, RankedKernel, Recorder, Replay, Root, Tunable};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::{files, text};

/// A replay may take this many times as long as the kernel did in the program, and at least so many seconds.
const SLOWEST_REPLAY: f64 = 50.0;
const SHORTEST_TIMEOUT_S: f64 = 2.0;

pub struct Prover<'a> {
    machine: &'a Machine,
    recorder: &'a Recorder<'a>,
    /// The session is on the GPU with this UUID.
    gpu: Vec<u8>,
    session: Result<Session>,
    cancel: &'a Cancel,
}

/// What the replays of one capture have shown.
struct Proof {
    recording: Recording,
    replay: Replay,
    /// This says why it differs.
    problem: Option<String>,
}

fn session_for(machine: &Machine, capture: &Capture) -> Result<Session> {
    let digits: String = capture.launch.gpu_uuid.0.iter().map(|byte| format!("{byte:02x}")).collect();
    let same = machine.host.devices()?.into_iter().find(|device| device.uuid.replace('-', "").ends_with(&digits));
    Session::open(&machine.host, same.as_ref().map(|device| device.uuid.as_str()))
}

impl<'a> Prover<'a> {
    pub fn new(machine: &'a Machine, recorder: &'a Recorder, first: &Capture, cancel: &'a Cancel) -> Self {
        Self { machine, recorder, gpu: first.launch.gpu_uuid.0.clone(), session: session_for(machine, first), cancel }
    }

    /// Fills in `ranked`, and gives what there is to say of the recording. After an error, none of its files is left.
    pub fn prove(
        &mut self,
        subject: Subject,
        footprint: &mut Footprint,
        ranked: &mut RankedKernel,
    ) -> Result<Vec<Diagnostic>> {
        let remarks = self.write(&subject, footprint, ranked);
        if remarks.is_err() {
            let _ = std::fs::remove_file(subject.recording_file());
        }
        remarks
    }

    fn write(
        &mut self,
        subject: &Subject,
        footprint: &mut Footprint,
        ranked: &mut RankedKernel,
    ) -> Result<Vec<Diagnostic>> {
        let (capture, recorder) = (subject.capture, self.recorder);
        let with = |regions: &[Region]| {
            let mut larger = footprint.clone();
            let fits = larger.add_within(&capture.module, regions, recorder.budget_bytes);
            if fits { Ok(larger) } else { Err(Error::failed(recorder.over_budget())) }
        };
        with(&capture.regions)?;
        if self.gpu != capture.launch.gpu_uuid.0 {
            *self = Self::new(self.machine, recorder, capture, self.cancel);
        }
        let Proof { recording, replay, problem } = self.replay(subject)?;
        if replay == Replay::Differs
            && let Some(why) = &capture.foreign
        {
            return Err(Error::failed(why));
        }
        let larger = with(&recording.regions)?;

        let source = match &subject.source {
            Ok(source) if source.reproduces == Some(true) || replay == Replay::Differs || !recording.has_outputs() => {
                Ok(source)
            }
            Ok(source) => match self.problem_of(subject, source, &recording)? {
                None => Ok(source),
                Some(problem) => Err(format!(
                    "{} gives a different result when compiled here ({problem}); if the program is up to date, give \
                     `record` the build's flags, with --compile-commands, --nvcc-line or -D",
                    files::short(&source.workspace.project.source)
                )),
            },
            Err(why) => Err(why.clone()),
        };
        let code = source.as_ref().copied().unwrap_or(&subject.original);
        let mut remarks = remarks_on_code(code, source.as_ref().err());
        remarks.extend(remarks_on_replay(&recording, replay, problem.as_deref()));

        let comments = remarks.iter().flat_map(|remark| text::wrap(&text::printable(&remark.message), 110));
        let comments: String = comments.map(|line| format!("# {}\n", line.trim_end())).collect();
        let seconds = timeout_s(subject);
        let timeout_s = (seconds > DEFAULT_TIMEOUT_S).then_some(seconds);
        let text = format!(
            "# Recorded from a running program. Its replay: {replay}.\n{comments}{}",
            project_text(subject, code, &recording, timeout_s)?
        );
        // Whoever opens the file must find it usable.
        candidate(subject, code, &recording, timeout_s)?;
        files::write_atomically(subject.file(), text.as_bytes())?;

        *footprint = larger;
        ranked.project = Some(files::name(subject.file()).into());
        (ranked.tunable, ranked.reproduces) = (Some(code.tunable), code.reproduces);
        (ranked.replay, ranked.reason) = (Some(replay), problem);
        Ok(remarks.into_iter().map(|remark| remark.at(subject.file(), None).on_kernel(&ranked.name)).collect())
    }

    /// A session that holds nothing of another recording.
    fn session(&mut self) -> Result<&mut Session> {
        let session = self.session.as_mut().map_err(|error| error.clone())?;
        session.reset(self.cancel)?;
        Ok(session)
    }

    fn replay(&mut self, subject: &Subject) -> Result<Proof> {
        let (capture, folder, cancel) = (subject.capture, self.recorder.folder, self.cancel);
        let spans = outputs::spans(capture, &subject.parameters);
        let recording_of = |regions: &[Region]| -> Result<_> {
            recording(subject, outputs::with_parts(regions, &spans, subject.parameters.only_output(), folder)?)
        };
        let plain = recording_of(&capture.regions)?;
        let bits = recording(subject, outputs::as_bits(&capture.regions, &spans))?;
        let bits = candidate(subject, &subject.original, &bits, Some(timeout_s(subject)))?;
        let session = self.session()?;
        let is_exact = match session.is_exact(&bits, cancel)? {
            Ok(is_exact) => is_exact,
            Err(why) => return Ok(Proof::differing(plain, &why, "", capture)),
        };

        let mut regions = capture.regions.clone();
        for span in &spans {
            if let Some(zeros) = way_to_disturb(span, subject, &plain, folder)? {
                let overwritten = session.overwritten(&bits, &span.name, zeros, cancel)?;
                outputs::poison(&mut regions[span.region], span, &overwritten, folder)?;
            }
        }
        let replay = if is_exact { Replay::Exact } else { Replay::Close };
        if regions != capture.regions {
            let poisoned = recording_of(&regions)?;
            if self.problem_of(subject, &subject.original, &poisoned)?.is_none() {
                return Ok(Proof { recording: poisoned, replay, problem: None });
            }
        }
        match if is_exact { None } else { self.problem_of(subject, &subject.original, &plain)? } {
            Some(problem) => {
                let way_out = way_to_tolerate(&plain);
                Ok(Proof::differing(plain, &problem, way_out, capture))
            }
            None => Ok(Proof { recording: plain, replay, problem: None }),
        }
    }

    /// What `bench` would find wrong with `code`.
    fn problem_of(&mut self, subject: &Subject, code: &Code, recording: &Recording) -> Result<Option<String>> {
        let cancel = self.cancel;
        match candidate(subject, code, recording, Some(timeout_s(subject))) {
            Ok(candidate) => Ok(self.session()?.admit(&candidate, cancel)?.result().problem().map(String::from)),
            Err(error) => Ok(Some(error.message().into())),
        }
    }
}

impl Proof {
    fn differing(recording: Recording, problem: &str, way_out: &str, capture: &Capture) -> Self {
        let way_out = match &capture.aliased {
            Some(name) => {
                format!("; it is passed a pointer into `{name}`, and a replay cannot reproduce that aliasing")
            }
            None if capture.is_partial => "; only a part of a large allocation was recorded, so raise --budget".into(),
            None => way_out.to_owned(),
        };
        Self { recording, replay: Replay::Differs, problem: Some(format!("{problem}{way_out}")) }
    }
}

fn way_to_tolerate(recording: &Recording) -> &'static str {
    let mut parts = recording.regions.iter().flat_map(|region| &region.parts);
    if parts.any(|part| part.changed.is_some() && part.element.is_none()) {
        "; if it adds floats in no fixed order, give the argument its `type`"
    } else {
        "; if its result varies from run to run, give the argument a `tolerance`, or `role = \"scratch\"`"
    }
}

/// How to try whether the launch overwrites a span, if at all. Disturbing an input can make a kernel fault or run long, so
/// that is risked only for one that has variants to check, or would else have no output. One that may wait on a flag is
/// spared all that could be one.
fn way_to_disturb(span: &Span, subject: &Subject, plain: &Recording, folder: &Folder) -> Result<Option<Zeros>> {
    let is_tunable = subject.source.is_ok() || subject.original.tunable != Tunable::None;
    Ok(match span.usage {
        Use::OnlyReads => None,
        Use::OnlyWrites => Some(Zeros::Disturbed),
        _ if plain.has_outputs() && (subject.may_wait || !is_tunable) => None,
        _ if !subject.may_wait => Some(Zeros::Disturbed),
        _ => span.starts_with_data(&subject.capture.regions[span.region], folder)?.then_some(Zeros::Spared),
    })
}

fn timeout_s(subject: &Subject) -> f64 {
    subject.mean_us.map_or(DEFAULT_TIMEOUT_S, |us| (SLOWEST_REPLAY * us / 1e6).clamp(SHORTEST_TIMEOUT_S, 3600.0))
}

fn recording(subject: &Subject, regions: Vec<Region>) -> Result<Recording> {
    let (Capture { launch, module, pointers, .. }, kernel) = (subject.capture, subject.original.kernel()?);
    let mut arguments = Vec::new();
    for (name, bytes) in subject.parameters.names.iter().zip(&launch.arguments) {
        arguments.push(RecordedArgument { name: name.clone(), bytes: bytes.0.clone(), pointers: vec![] });
    }
    for pointer in pointers.iter().filter(|pointer| pointer.path.is_empty()) {
        if let Root::Argument { index, at } = pointer.root {
            arguments[index].pointers.push(at);
        }
    }
    Ok(Recording {
        symbol: kernel.symbol.clone(),
        module: module.hash,
        code_hash: kernel.code_hash,
        grid: launch.shape.grid,
        block: launch.shape.block,
        cluster: launch.shape.cluster,
        shared_bytes: launch.shape.shared_bytes,
        cooperative: launch.cooperative,
        carveout: launch.carveout,
        stack_bytes: launch.stack_bytes,
        attributes: launch.attributes.clone(),
        arguments,
        regions,
    })
}

fn project_text(subject: &Subject, code: &Code, recording: &Recording, timeout_s: Option<f64>) -> Result<String> {
    let numbers: Vec<_> = (0..recording.arguments.len()).map(|index| subject.parameters.number(index)).collect();
    let file = format!("{DATA_FOLDER}/{}", files::name(&subject.recording_file()));
    Ok(code.heading()? + &project_file::launch(recording, &file, &numbers, timeout_s))
}

/// Stores `recording`, and plans its launch from the project file's text as any later command will.
fn candidate(subject: &Subject, code: &Code, recording: &Recording, timeout_s: Option<f64>) -> Result<Candidate> {
    StoredRecording::new(subject.recording_file(), recording.clone()).write()?;
    let project = Project::parse(subject.file(), project_text(subject, code, recording, timeout_s)?)?;
    code.workspace.candidate(BASE, &Compiled { launch: project.launch.map(Into::into), ..code.compiled.clone() })
}

/// `lack` says why the code is no source.
fn remarks_on_code(code: &Code, lack: Option<&String>) -> Vec<Diagnostic> {
    let mut remarks = Vec::new();
    if let Some(lack) = lack {
        let limit = match code.tunable {
            Tunable::None => "there is only its cubin, which can be read and timed but not varied",
            _ => "only the assembler's options can be varied, on its PTX",
        };
        remarks.push(Diagnostic::note(format!("{limit}; {lack}")).with_code("tunable"));
    }
    if code.reproduces == Some(false) {
        let message = match code.tunable {
            Tunable::Source => {
                "the base does not reproduce the program's code; `warpdial build` says how they differ, and \
                                `record --compile-commands` or `--nvcc-line` takes the build's flags"
            }
            _ => {
                "its PTX does not give the program's code again with this ptxas; `warpdial build` says how they differ"
            }
        };
        remarks.push(Diagnostic::warning(message).with_code(crate::engine::reproduction::NOT_REPRODUCED));
    }
    remarks
}

fn remarks_on_replay(recording: &Recording, replay: Replay, problem: Option<&str>) -> Option<Diagnostic> {
    if let Some(problem) = problem {
        return Some(Diagnostic::warning(format!("its replay {replay}: {problem}")).with_code("replay"));
    }
    let message = "this launch has no output that can be checked, so it cannot be timed; --skip records another";
    (!recording.has_outputs()).then(|| Diagnostic::warning(message).with_code("no-output"))
}
