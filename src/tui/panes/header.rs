//! The top line: the file and kernel, the target and tools, and the GPU.

use ratatui::layout::Rect;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use crate::asm::names;
use crate::report::kernels;
use crate::support::{files, text};
use crate::tui::app::State;
use crate::tui::theme::Role;
use crate::tui::widgets::canvas::{Canvas, spread};

pub fn draw(state: &State, canvas: &mut Canvas, area: Rect) {
    let (theme, width) = (canvas.theme, usize::from(area.width));
    let (mut left, mut right) = (file_and_kernel(state, width), gpu(state));
    // Only the selected variant's own build may name its target and tools.
    if let Some(built) = state.status(state.variants.b).last_built {
        let (build, target) = (&built.compiled.build, kernels::target(&built.compiled));
        let mut room = width.saturating_sub(left.iter().chain(&right).map(Span::width).sum());
        let mut tools = format!("   {target} · {}", kernels::tools(build));
        if tools.width() > room {
            let first_tool = build.commands.first().map_or("cubin".into(), |command| command.tool.to_string());
            tools = format!("  {target} · {first_tool}");
        }
        // The GPU's name gives way before its readings do.
        if tools.width() > room && right.len() > 1 {
            room += right.remove(0).width();
        }
        if tools.width() > room {
            tools = format!("  {}", build.arch);
        }
        left.push(theme.span(Role::Dim, tools));
    }
    canvas.render(spread(left, right, area.width).style(theme.style(Role::Header)), area);
}

fn file_and_kernel(state: &State, width: usize) -> Vec<Span<'static>> {
    let theme = &state.config.theme;
    let file = files::name_beside(state.selected_source(), &state.workspace.project.source);
    let mut spans = vec![theme.span(Role::Title, format!(" {}", text::clip(&file, width / 4)))];
    if let Some(built) = state.nearest_built()
        && let Some(kernel) = state.kernel_of(built)
    {
        let name = names::DistinctNames::among(built.compiled.build.kernel_names()).of(kernel);
        spans.extend([theme.span(Role::Dim, " › "), theme.span(Role::Accent, names::abbreviated(&name, width / 3))]);
        let kernels = built.compiled.build.kernel_names().len();
        if kernels > 1 {
            spans.push(theme.span(Role::Dim, format!(" (one of {kernels})")));
        }
    } else if let Some(kernel) = &state.picked_kernel
        && state.nearest_built().is_none()
    {
        let name = names::abbreviated(kernel.short_name(), width / 3);
        spans.extend([theme.span(Role::Dim, " › "), theme.span(Role::Accent, name)]);
    }
    spans
}

fn gpu(state: &State) -> Vec<Span<'static>> {
    let (theme, reading) = (&state.config.theme, &state.gpu.reading);
    let mut spans = match &state.gpu.device {
        None => vec![],
        Some(Err(_)) => vec![theme.span(Role::Dim, " no GPU ")],
        Some(Ok(device)) => {
            let mut spans = vec![
                theme.span(Role::Title, format!(" {} ", device.short_name())),
                theme.span(Role::Text, format!(" {reading} ")),
            ];
            spans.extend(reading.throttles.iter().map(|why| theme.span(Role::Warning, format!("! {why} "))));
            spans
        }
    };
    let role = if state.gpu.link.is_down() { Role::Warning } else { Role::Dim };
    spans.extend(state.gpu.link.label().map(|label| theme.span(role, format!(" {label} "))));
    spans
}
