//! The top line: the file and kernel, the target and tools, and the GPU.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{span, spread};
use crate::asm::names;
use crate::report::kernels;
use crate::support::{files, text};
use crate::tui::state::State;
use crate::tui::theme::Role;

pub fn draw(state: &State, frame: &mut Frame, area: Rect) {
    let theme = &state.config.theme;
    let width = usize::from(area.width);
    let good = state.nearest_good();
    let mut left = vec![span(
        theme,
        Role::Title,
        format!(" {}", text::clip(&files::name(&state.workspace.project.source), width / 4)),
    )];
    if let Some(kernel) = good.and_then(|good| state.kernel(good)) {
        let name = names::unqualified(kernel.short_name());
        left.extend([span(theme, Role::Dim, " › "), span(theme, Role::Accent, text::clip(&name, width / 3))]);
        let all = good.map_or(0, |good| good.compiled.build.module.kernels.len());
        left.extend((all > 1).then(|| span(theme, Role::Dim, format!(" (1 of {all})"))));
    }
    let mut right = match &state.gpu.device {
        None => vec![],
        Some(Err(_)) => vec![span(theme, Role::Dim, " no GPU ")],
        Some(Ok(device)) => {
            let throttles =
                state.gpu.reading.throttles.iter().map(|why| span(theme, Role::Warning, format!("! {why} ")));
            let own = [
                span(theme, Role::Title, format!(" {} ", device.short_name())),
                span(theme, Role::Text, format!(" {} ", state.gpu.reading)),
            ];
            own.into_iter().chain(throttles).collect()
        }
    };
    // Only the selected variant's own build may name its target and tools.
    if let Some(good) = state.status(state.variants.b).good {
        let build = &good.compiled.build;
        let target = kernels::target(&good.compiled);
        let used = |left: &[Span], right: &[Span]| left.iter().chain(right).map(Span::width).sum::<usize>();
        let first = build.commands.first().map_or("cubin".into(), |command| command.tool.to_string());
        let forms = [format!("   {target} · {}", kernels::tools(build)), format!("  {target} · {first}")];
        let fits = |form: &&String| used(&left, &right) + form.chars().count() <= width;
        left.push(span(theme, Role::Dim, forms.iter().find(fits).unwrap_or(&forms[1])));
        if used(&left, &right) > width && right.len() > 1 {
            right.remove(0);
        }
    }
    frame.render_widget(spread(left, right, area.width).style(theme.style(Role::Header)), area);
}
