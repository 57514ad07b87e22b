//! The text of one function.

use rootstock_machine::{Body, Definition, Function, Instruction, Operand, Register, Sharing, TemplateValue, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Printer;
use super::names::{self, Unique};

/// The spelling of each operand of a function.
#[derive(Default)]
struct Spellings {
    operands: FxHashMap<Operand, String>,
    /// The `VARIABLE` directives, for the names that a register's spelling does not give.
    variables: Vec<String>,
    /// The lines of the VALUES block.
    values: Vec<String>,
}

impl Printer<'_> {
    pub(super) fn function(&mut self, linkage: &str, name: &str, function: &Function) {
        let Function { symbol, signature, template, definition } = function;
        let arguments = arguments(template);
        let (sharing, of, block) = match definition {
            Definition::Code(code) => {
                let body = code.decode(signature).expect("the module is verified");
                return self.code(&format!("{linkage}{arguments}{name}"), function, &body);
            }
            Definition::None => {
                self.line(&format!("{linkage}{arguments}{name}{signature}"), symbol.span);
                return self.template_values(template);
            }
            Definition::Instance(instance) => {
                (instance.sharing, instance.template, self.name(Value::Block(instance.block)))
            }
            Definition::Shared { template, values } => {
                let open = self.module.functions[template.index()].template.iter().zip(values);
                let given = open.map(|(open, &value)| format!("{} = {}", names::word(&open.name), self.value(value)));
                (Sharing::Shared, *template, given.collect::<Vec<_>>().join(", "))
            }
        };
        let shared = if sharing == Sharing::Shared { "shared " } else { "" };
        self.line(&format!("{linkage}INSTANCE {name} = {shared}{}[{block}]", self.name(Value::Code(of))), symbol.span);
    }

    fn template_values(&mut self, template: &[TemplateValue]) {
        for TemplateValue { name, requires, span } in template {
            self.line(&format!("    TEMPLATE {}: {requires}", names::entry(name)), *span);
        }
    }

    fn code(&mut self, heading: &str, function: &Function, body: &Body) {
        let spellings = self.spell(function, body);
        // A register's kind is stated where it is first mentioned.
        let mut stated = FxHashSet::default();
        let mut spell = |operand: Operand| match operand {
            Operand::Register(register) if stated.insert(register) => {
                format!("{}: {}", spellings.operands[&operand], body.registers[register.index()])
            }
            _ => spellings.operands[&operand].clone(),
        };
        let parameters: Vec<_> = parameters(body).map(&mut spell).collect();
        let results: Vec<_> = body.signature.results.iter().map(ToString::to_string).collect();
        self.gap();
        self.line(&format!("{heading}({}): ({})", parameters.join(", "), results.join(", ")), function.symbol.span);
        self.plain("VALUES");
        self.template_values(&function.template);
        spellings.values.iter().for_each(|line| self.plain(line));
        self.plain("CODE");
        spellings.variables.iter().for_each(|line| self.plain(line));
        for instruction in &body.instructions {
            match instruction.marks() {
                Some(label) => self.plain(&format!(".L{}:", label.0)),
                None => self.line(&text(instruction, &mut spell), instruction.span),
            }
        }
        self.gap();
    }

    /// Names the operands, in the order in which they are first mentioned.
    fn spell(&self, function: &Function, body: &Body) -> Spellings {
        let (mut spellings, mut unique) = (Spellings::default(), Unique::default());
        for (index, open) in (0..).zip(&function.template) {
            spellings.operands.insert(Value::Template(index).into(), unique.claim(names::entry(&open.name)));
        }
        let source_names: FxHashMap<Register, &str> =
            body.register_names.iter().map(|(at, name)| (*at, &**name)).collect();
        let mut registers = 0;
        let code = body.instructions.iter().filter(|instruction| instruction.marks().is_none());
        for operand in parameters(body).chain(code.flat_map(|instruction| instruction.operands.iter().copied())) {
            spellings.operands.entry(operand).or_insert_with(|| match operand {
                Operand::Register(register) => {
                    let source_name = source_names.get(&register).copied();
                    let stem =
                        source_name.map(|name| name.trim_start_matches('$')).filter(|name| names::is_plain(name));
                    let name = unique.claim(stem.map_or_else(|| format!("$r{registers}"), |stem| format!("${stem}")));
                    registers += 1;
                    let variable = source_name.filter(|&source_name| source_name != name).map(str::as_bytes);
                    spellings.variables.extend(variable.map(|it| format!("    VARIABLE {name} {}", names::string(it))));
                    name
                }
                Operand::Value(value) => {
                    let name = unique.claim(format!("#{}", self.stem(value)));
                    spellings.values.push(format!("    {name} = {}", self.value(value)));
                    name
                }
            });
        }
        spellings
    }

    /// A name that suggests a value.
    fn stem(&self, value: Value) -> String {
        let stem = match value {
            Value::I32(number) => number.to_string(),
            Value::I64(number) => number.to_string(),
            Value::F64(bits) => format!("{:?}", f64::from_bits(bits)),
            Value::Label(label) => format!("L{}", label.0),
            Value::Text(_) => "message".to_owned(),
            _ => self.names.get(&value).cloned().unwrap_or_else(|| self.value(value)),
        };
        let stem = stem.replace('-', "neg");
        let parts = stem.split(|mark| !names::may_stand_in_name(mark)).filter(|part| !part.is_empty());
        let stem = parts.collect::<Vec<_>>().join("_");
        if stem.is_empty() { "value".to_owned() } else { stem }
    }
}

fn parameters(body: &Body) -> impl Iterator<Item = Operand> {
    (0..body.signature.parameters.len() as u32).map(|index| Register(index).into())
}

/// The heading `[T: TYPE] ` for a template with the values `T_SIZE` and `T_ALIGN`.
fn arguments(template: &[TemplateValue]) -> String {
    let mut seen = FxHashSet::default();
    let arguments = template.iter().filter_map(|open| Some(open.name.split_once('_')?.0));
    let arguments: Vec<_> =
        arguments.filter(|&it| seen.insert(it)).map(|it| format!("{}: TYPE", names::word(it))).collect();
    if arguments.is_empty() { String::new() } else { format!("[{}] ", arguments.join(", ")) }
}

fn text(instruction: &Instruction, spell: impl FnMut(Operand) -> String) -> String {
    let operands: Vec<String> = instruction.operands.iter().copied().map(spell).collect();
    let (results, inputs) = operands.split_at(instruction.result_count.into());
    format!("    {}", crate::reference::written(instruction.op, results, inputs))
}
