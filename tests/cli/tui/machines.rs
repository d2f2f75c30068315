//! The TUI on machines with other drivers and GPUs.

use portable_pty::CommandBuilder;

use super::screen::Screen;
use crate::harness::Sandbox;
use crate::stand_in_driver::{Driver, TOOLCHAIN_VARIABLES};

fn on_machine(sandbox: &Sandbox, driver: Driver) -> CommandBuilder {
    driver.install(sandbox);
    let mut command = sandbox.tui_command("saxpy.cu");
    for name in TOOLCHAIN_VARIABLES {
        command.env_remove(name);
    }
    command.env("PATH", sandbox.path("bin"));
    command.env("LD_LIBRARY_PATH", sandbox.path("driver"));
    command
}

#[test]
fn one_key_installs_cuda_12_for_its_driver_and_says_what_that_lacks() {
    let sandbox = Sandbox::new();
    sandbox.package_tool("pip3", "12.9");
    let mut screen = Screen::start(on_machine(&sandbox, Driver::new(12020, 80)), 120, 30);
    screen.sees("No CUDA toolchain was found").sees("CUDA 12.9").press("\r").sees("Installed without nvcc");
    screen.press("\x1b").sees("saxpy.cu › saxpy");
    assert!(sandbox.read("asked").contains("nvidia-cuda-nvrtc-cu12==12.9"));
}

#[test]
fn one_key_installs_a_release_for_a_gpu_that_the_system_s_cuda_lacks() {
    let sandbox = Sandbox::new();
    sandbox.package_tool("pip3", "13.0");
    sandbox.pretend_toolchain("system", "12.4");
    let mut command = on_machine(&sandbox, Driver::new(13000, 120));
    command.env("CUDA_HOME", sandbox.path("system"));
    let mut screen = Screen::start(command, 120, 30);
    screen.sees("No CUDA toolchain has this target").sees("CUDA 13.0").press("\r").sees("saxpy.cu › saxpy");
}

#[test]
fn a_mig_slice_shows_the_sensors_of_its_board() {
    let sandbox = Sandbox::new().with("13.0");
    let mut screen = Screen::start(on_machine(&sandbox, Driver { mig_slices: 2, ..Driver::new(13000, 80) }), 160, 44);
    screen.sees("saxpy.cu › saxpy").sees("1234");
}
