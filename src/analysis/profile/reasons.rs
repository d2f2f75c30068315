//! What a sampled warp can be doing, under CUPTI's names and in plain words.

pub const BARRIER: &str = "barrier";
pub const DRAIN: &str = "drain";
pub const LG_THROTTLE: &str = "lg_throttle";
pub const LONG_SCOREBOARD: &str = "long_scoreboard";
pub const MEMBAR: &str = "membar";
pub const MIO_THROTTLE: &str = "mio_throttle";
pub const SHORT_SCOREBOARD: &str = "short_scoreboard";

const MEANINGS: [(&str, &str); 19] = [
    (BARRIER, "waiting for other warps at a barrier"),
    ("branch_resolving", "waiting for a branch's target"),
    ("dispatch_stall", "held back by the dispatcher"),
    (DRAIN, "ended, and waiting for its stores"),
    ("imc_miss", "waiting for the constant cache"),
    (LG_THROTTLE, "the queue to global and local memory is full"),
    (LONG_SCOREBOARD, "waiting for global, local or texture memory"),
    ("math_pipe_throttle", "its arithmetic unit is busy"),
    (MEMBAR, "waiting at a memory fence"),
    (MIO_THROTTLE, "the queue to shared memory and special functions is full"),
    ("misc", "held back for another reason"),
    ("no_instructions", "waiting for the next instruction to be fetched"),
    ("not_selected", "ready, while another warp is issued"),
    ("selected", "issuing an instruction"),
    (SHORT_SCOREBOARD, "waiting for shared memory or a special function"),
    ("sleeping", "asleep"),
    ("tex_throttle", "the queue to the texture unit is full"),
    ("wait", "waiting out the fixed latency of an instruction"),
    ("warpgroup_arrive", "waiting for its warpgroup's matrix operations"),
];

/// A newer GPU may have a reason that is not known here.
pub fn meaning(reason: &str) -> Option<&'static str> {
    MEANINGS.iter().find(|(name, _)| *name == reason).map(|(_, meaning)| *meaning)
}
