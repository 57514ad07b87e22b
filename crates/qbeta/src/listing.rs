//! `show layout`: what the compiler has made of each descriptor.

use std::fmt::Write;

use rootstock_machine::Kind;

use crate::lower::layout::{Content, Layout};
use crate::lower::templates::{ObjectKind, Selector};
use crate::lower::{Home, Lowering, Placement, Routine};
use crate::program::{Code, DescriptorId, Expr, ExprKind, Form, Nature, Repr};

/// Lists the program's own descriptors, in the order of the text.
pub(crate) fn describe(lowering: &mut Lowering<'_>) -> String {
    let program = lowering.program;
    let mut placements = vec![Vec::new(); program.descriptors.len()];
    for placement in &lowering.placements {
        placements[placement.descriptor.index()].push(*placement);
    }
    let is_data = data_descriptors(lowering);
    let is_listed = |&id: &DescriptorId| {
        let own = &program[id];
        !own.is_built_in && own.code.is_some() && (own.has_block || own.form != Form::Binding)
    };
    let mut descriptors: Vec<_> = (0..program.descriptors.len() as u32).map(DescriptorId).filter(is_listed).collect();
    descriptors.sort_by_key(|&id| (program[id].span.source, program[id].span.start));
    let entries = descriptors.into_iter().map(|id| entry(lowering, id, is_data[id.index()], &placements[id.index()]));
    entries.collect::<Vec<_>>().join("\n")
}

/// For each descriptor, whether it is the type of a data item, or a superpattern of one.
fn data_descriptors(lowering: &Lowering<'_>) -> Vec<bool> {
    let program = lowering.program;
    let mut is_data = vec![false; program.descriptors.len()];
    let declared = program.attributes.iter().filter_map(|item| item.declared_type);
    let kept = (0..)
        .map(DescriptorId)
        .zip(&program.descriptors)
        .filter(|&(id, own)| own.is_static || lowering.reach[id].is_kept);
    for level in declared.chain(kept.map(|pair| pair.0)).flat_map(|id| program.chain(id)) {
        is_data[level.index()] = true;
    }
    is_data
}

fn entry(lowering: &mut Lowering<'_>, id: DescriptorId, is_data: bool, placements: &[Placement]) -> String {
    let own = &lowering.program[id];
    let form = match own.form {
        Form::Module => "module",
        Form::Pattern if own.nature == Nature::Value => "value pattern",
        Form::Pattern | Form::Type => "pattern",
        Form::Binding if own.name.is_some() => "virtual",
        Form::Binding => "block given to",
        Form::Part(_) => "obj",
        Form::Block => "singular",
    };
    let mut text =
        format!("{form} {} ({})\n", lowering.title(id), lowering.modules.sources.place(own.span).unwrap_or_default());
    let mut section = |title: &str, lines: Vec<String>| {
        for (index, line) in lines.iter().enumerate() {
            _ = writeln!(text, "  {:<10}{line}", if index == 0 { title } else { "" });
        }
    };
    section("markings", vec![markings(lowering, id, is_data)]);
    section("lives", homes(lowering, id, placements));
    section("fields", fields(lowering, id));
    section("template", template(lowering, id));
    text
}

/// The markings of the authors' ARM back end. A descriptor has what any of its levels has.
fn markings(lowering: &Lowering<'_>, id: DescriptorId, is_data: bool) -> String {
    let (program, own) = (lowering.program, &lowering.program[id]);
    let any_level =
        |holds: fn(&Code) -> bool| program.chain(id).filter_map(|level| program[level].code.as_deref()).any(holds);
    let has_statements = any_level(|code| !code.statements.is_empty());
    let has_params = !own.formals.is_empty() || own.result.is_some();
    let is_local_exe = has_statements && !any_level(|code| code.statements.iter().any(invokes));
    let has_alloc_code = any_level(|code| code.initialisers.iter().any(|it| !matches!(it.kind, ExprKind::Children(_))));
    let is_coroutine = lowering.reach[id].instances.iter().any(|&class| lowering.reach[class].is_coroutine);
    let code_exists = has_params || has_alloc_code || has_statements || is_coroutine;
    let markings = [
        ("isData", is_data),
        ("isOnlyData", is_data && !has_statements),
        ("hasParams", has_params),
        ("isLocalExe", is_local_exe),
        ("hasAllocCode", has_alloc_code),
        ("isCoroutine", is_coroutine),
        ("codeExists", code_exists),
        ("isMethod", !is_data && !is_coroutine && code_exists),
    ];
    let held: Vec<_> = markings.into_iter().filter_map(|(name, holds)| holds.then_some(name)).collect();
    if held.is_empty() { "none".to_owned() } else { held.join(" ") }
}

fn invokes(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Call(_)) || expr.operands().iter().any(invokes)
}

fn homes(lowering: &Lowering<'_>, id: DescriptorId, placements: &[Placement]) -> Vec<String> {
    if lowering.program[id].is_static {
        return vec!["in static memory: it has one instance".to_owned()];
    }
    let describe = |&Placement { home, reason, .. }: &Placement| {
        let home = match home {
            Home::Registers if lowering.program.is_inline(id) => "in registers, or inside its holder",
            Home::Registers => "in registers",
            Home::Stack => "on the stack",
            _ => "on the heap",
        };
        match reason.map(|(why, span)| (why, lowering.module.sources.place(span))) {
            Some((why, Some(place))) => format!("{home}: {why} ({place})"),
            Some((why, None)) => format!("{home}: {why}"),
            None => home.to_owned(),
        }
    };
    let mut homes: Vec<_> = placements.iter().map(describe).collect();
    homes.sort();
    homes.dedup();
    if homes.is_empty() {
        homes.push(
            if lowering.reach[id].is_reached {
                "only as a level of its subpatterns"
            } else {
                "nowhere: it is never generated"
            }
            .to_owned(),
        );
    }
    homes
}

fn whole_layout(lowering: &mut Lowering<'_>, id: DescriptorId) -> Layout {
    lowering.whole_layouts.get(&id).cloned().unwrap_or_else(|| Layout::clone(&lowering.layout(id)))
}

fn fields(lowering: &mut Lowering<'_>, id: DescriptorId) -> Vec<String> {
    let (program, ast, layout) = (lowering.program, &lowering.modules.ast, whole_layout(lowering, id));
    let is_stackless = lowering.is_stackless(id);
    let mut lines = Vec::new();
    if !program.is_inline(id) {
        lines.push(format!("{:>4}  template", 0));
        lines.extend(
            (lowering.reach.hashes && program[id].nature == Nature::Object).then(|| format!("{:>4}  identity hash", 4)),
        );
    }
    for words in layout.words.chunk_by(|first, second| first.content == second.content) {
        let content = match words[0].content {
            Content::Item(item) => {
                let ty = match (program[item].declared_type, program[item].repr) {
                    (Some(ty), Repr::Reference) => format!("ref {}", lowering.title(ty)),
                    (Some(ty), _) => lowering.title(ty).to_owned(),
                    (None, _) => words[0].kind.to_string(),
                };
                format!("{}: {ty}", ast.spelling(program[item].name))
            }
            Content::Origin(level) => format!("origin of {}", lowering.title(level)),
            Content::Mark(level) => format!("exit mark of {}", lowering.title(level)),
            Content::Coroutine if is_stackless => continue,
            Content::Coroutine => "its stack, with its return point and its caller".to_owned(),
            Content::Saved => "its return point, and the registers that it saves instead of a stack".to_owned(),
        };
        lines.push(format!("{:>4}  {content}", words[0].offset));
    }
    lines
}

fn template(lowering: &mut Lowering<'_>, id: DescriptorId) -> Vec<String> {
    let (program, layout) = (lowering.program, whole_layout(lowering, id));
    let kind = match lowering.object_kind(id) {
        ObjectKind::Plain => "plain",
        ObjectKind::Indexed => "indexed",
        ObjectKind::Value => "value",
        ObjectKind::Coroutine => "coroutine",
    };
    let references: Vec<_> =
        layout.words.iter().filter(|word| word.kind == Kind::Ref).map(|word| word.offset.to_string()).collect();
    let references = if references.is_empty() { "none".to_owned() } else { references.join(" ") };
    let parent = program[id].parent.map_or("Object", |parent| lowering.title(parent));
    let mut lines = vec![format!(
        "name {}, size {}, super {parent}, kind {kind}, collector map {references}",
        lowering.title(id),
        layout.size
    )];
    let place = |descriptor: DescriptorId| lowering.modules.sources.place(program[descriptor].span).unwrap_or_default();
    let slots = lowering.templates.get(&lowering.class(id)).map_or(&[][..], |template| &template.slots);
    let mut seen = Vec::new();
    for level in program.chain(id).filter(|&level| !program[level].is_built_in) {
        for item in program[level].attributes.iter().map(|&item| &program[item]).filter(|item| item.is_virtual()) {
            let Some(binding) = item.descriptor.filter(|_| !seen.contains(&item.name.symbol)) else { continue };
            seen.push(item.name.symbol);
            let is_it = |routine: &Routine| matches!(routine, Routine::Generate(generation) if generation.descriptor == binding);
            let offsets: Vec<_> = slots.iter().filter(|slot| is_it(&slot.2)).map(|slot| slot.0.to_string()).collect();
            let slot =
                if offsets.is_empty() { "needs no slot".to_owned() } else { format!("slot {}", offsets.join(" and ")) };
            lines.push(format!(
                "virtual {}: bound at {}, {slot}",
                lowering.modules.ast.spelling(item.name),
                place(binding)
            ));
        }
    }
    for (offset, selector, _) in slots {
        match *selector {
            Selector::Inner(level) => lines.push(format!("inner({}): slot {offset}", lowering.title(level))),
            Selector::Call(_) => lines.push(format!("call: slot {offset}")),
            Selector::Virtual { .. } => {}
        }
    }
    lines
}
