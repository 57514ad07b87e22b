//! The diagram as a page: headings that stay in view, above one picture.

use std::fmt::Write;

use rootstock_inspect::Xml;

use super::{Arrow, Chart, Passage};

const COLUMN: usize = 220;
const ROW: usize = 30;
const LONGEST_LABEL: usize = 60;
/// Room for the label of an arrow that starts on the last lifeline.
const MARGIN: usize = 300;

const STYLE: &str = "body { font: 14px system-ui, sans-serif; margin: 0; color: #1f2328; background: #fff }
h1, p { margin: 12px 16px } h1 { font-size: 18px }
header { position: sticky; top: 0; display: flex; width: max-content; background: #fff }
header div { box-sizing: border-box; width: 200px; margin: 4px 10px; padding: 6px; text-align: center;
  border: 1px solid #8c959f; border-radius: 6px; background: #f6f8fa; overflow: hidden; text-overflow: ellipsis }
path { fill: none; stroke: #1f2328; marker-end: url(#head) } marker path { fill: #57606a; stroke: none; marker-end: none }
line { stroke: #d0d7de; stroke-width: 2 }
text { font-size: 12px; paint-order: stroke; stroke: #fff; stroke-width: 4 }
.return path { stroke: #8c959f; stroke-dasharray: 4 3 }
.suspend path { stroke: #bc4c00; stroke-dasharray: 4 3 } .resume path { stroke: #0969da }
.cut { padding: 8px; background: #fff8c5 }";

fn x(lifeline: usize) -> usize {
    lifeline * COLUMN + COLUMN / 2
}

fn arrow(Arrow { passage, from, to, label, thread, place }: &Arrow, y: usize) -> String {
    let class = match passage {
        Passage::Call => "call",
        Passage::Return => "return",
        Passage::Suspend => "suspend",
        Passage::Resume => "resume",
    };
    let (path, left, baseline) = match from == to {
        true => (format!("M{} {}h24v12h-24", x(*from), y - 12), x(*from) + 30, y - 2),
        false => (format!("M{} {y}H{}", x(*from), x(*to)), x(*from.min(to)) + 12, y - 5),
    };
    let short: String =
        label.chars().take(LONGEST_LABEL).chain(label.chars().nth(LONGEST_LABEL).map(|_| '…')).collect();
    format!(
        "<g class=\"{class}\"><title>{} on thread {thread} {}</title><path d=\"{path}\"/><text x=\"{left}\" y=\"{baseline}\">{}</text></g>\n",
        Xml(if label.is_empty() { class } else { label }),
        Xml(place),
        Xml(&short),
    )
}

pub(super) fn draw(Chart { lifelines, arrows, is_cut, .. }: &Chart, title: &str) -> String {
    let (width, height, title) = (lifelines.len() * COLUMN + MARGIN, (arrows.len() + 1) * ROW, Xml(title));
    let mut page = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{title}</title>\n<style>\n{STYLE}\n</style>\n<h1>{title}</h1>\n"
    );
    if *is_cut {
        _ = writeln!(
            page,
            "<p class=\"cut\">The run is long, so the diagram is cut after its first {} arrows.</p>",
            arrows.len()
        );
    }
    page += "<header>";
    for (index, name) in lifelines.iter().enumerate() {
        let count = |among: &[String]| among.iter().filter(|other| *other == name).count();
        let number = if count(lifelines) > 1 { format!(" {}", count(&lifelines[..=index])) } else { String::new() };
        _ = write!(page, "<div>{}{number}</div>", Xml(name));
    }
    _ = writeln!(
        page,
        "</header>\n<svg width=\"{width}\" height=\"{height}\"><marker id=\"head\" markerWidth=\"9\" markerHeight=\"8\" \
         refX=\"9\" refY=\"4\" orient=\"auto\"><path d=\"M0 0L9 4L0 8z\"/></marker>"
    );
    page.extend((0..lifelines.len()).map(|index| format!("<line x1=\"{0}\" x2=\"{0}\" y2=\"{height}\"/>\n", x(index))));
    page.extend(arrows.iter().zip(1..).map(|(drawn, row)| arrow(drawn, row * ROW)));
    page + "</svg>\n</html>\n"
}
