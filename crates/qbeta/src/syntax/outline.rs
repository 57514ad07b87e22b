//! A syntax tree as text: one node a line, with its children indented below it.

use super::{Ast, DeclId, DeclKind, DescId, ExprId, ExprKind, Item, Role};

/// The tree of a declaration.
pub fn outline(ast: &Ast, decl: DeclId) -> String {
    let mut text = String::new();
    let mut pending = vec![(0, Part::Decl(decl))];
    while let Some((depth, part)) = pending.pop() {
        let (label, children) = describe(ast, part);
        text.extend(std::iter::repeat_n("  ", depth).chain([&*label, "\n"]));
        pending.extend(children.into_iter().rev().map(|child| (depth + 1, child)));
    }
    text
}

enum Part {
    Decl(DeclId),
    Expr(ExprId),
    Group(String, Vec<Part>),
}

fn group(label: &str, child: ExprId) -> Part {
    Part::Group(label.to_owned(), vec![Part::Expr(child)])
}

fn expressions(list: impl IntoIterator<Item = ExprId>) -> Vec<Part> {
    list.into_iter().map(Part::Expr).collect()
}

fn descriptor(ast: &Ast, desc: DescId, superpattern: &str) -> Vec<Part> {
    let desc = ast[desc];
    let items = ast[desc.items].iter().map(|&item| match item {
        Item::Decl(decl) => Part::Decl(decl),
        Item::Statement(statement) => Part::Expr(statement),
        Item::Property(it) => Part::Group(format!("%{}", ast.spelling(it.name)), expressions(it.arguments)),
    });
    let signature = desc.signature.into_iter().map(Part::Decl);
    signature.chain(desc.superpattern.map(|path| group(superpattern, path))).chain(items).collect()
}

fn describe(ast: &Ast, part: Part) -> (String, Vec<Part>) {
    match part {
        Part::Group(label, children) => (label, children),
        Part::Decl(decl) => describe_declaration(ast, decl),
        Part::Expr(expr) => describe_expression(ast, expr),
    }
}

fn describe_declaration(ast: &Ast, decl: DeclId) -> (String, Vec<Part>) {
    let decl = ast[decl];
    let role = match decl.role {
        Role::Plain => "",
        Role::In => "in ",
        Role::Named => "named ",
        Role::Designator => "designator ",
        Role::Out => "out ",
    };
    let (kind, superpattern) = match decl.kind {
        DeclKind::Pattern => ("pattern", "super"),
        DeclKind::Virtual => ("virtual", "super"),
        DeclKind::Further => ("further binding", "super"),
        DeclKind::Final => ("final binding", "super"),
        DeclKind::Obj => ("obj", "super"),
        DeclKind::Do => ("do", "super"),
        DeclKind::Var => ("var", "type"),
        DeclKind::Ref => ("ref", "type"),
        DeclKind::Val => ("val", "value"),
    };
    (format!("{role}{kind} {}", ast.spelling(decl.name)), descriptor(ast, decl.desc, superpattern))
}

fn describe_expression(ast: &Ast, expr: ExprId) -> (String, Vec<Part>) {
    match ast[expr].kind {
        ExprKind::Integer(value) => (value.to_string(), vec![]),
        ExprKind::Oversized(value) => (value.to_string(), vec![]),
        ExprKind::Float(value) => (format!("{value:?}"), vec![]),
        ExprKind::Char(byte) => (format!("'{}'", byte.escape_ascii()), vec![]),
        ExprKind::String(bytes) => (format!("{:?}", String::from_utf8_lossy(&ast[bytes])), vec![]),
        ExprKind::Interpolation(parts) => ("interpolation".into(), expressions(parts)),
        ExprKind::List(elements) => ("list".into(), expressions(elements)),
        ExprKind::Invoke { receiver, name, arguments } => {
            let receiver = receiver.map(|receiver| group("of", receiver));
            (ast.spelling(name).into(), receiver.into_iter().chain(expressions(arguments)).collect())
        }
        ExprKind::Pattern(path) => ("#".into(), expressions([path])),
        ExprKind::Binary { left, operator, right } => (ast.spelling(operator).into(), expressions([left, right])),
        ExprKind::Negate(operand) => ("-".into(), expressions([operand])),
        ExprKind::Not(operand) => ("!".into(), expressions([operand])),
        ExprKind::WithUnit { value, unit } => (format!("unit {}", ast.spelling(unit)), expressions([value])),
        ExprKind::Object(desc) => ("singular object".into(), descriptor(ast, desc, "super")),
        ExprKind::Block(desc) => ("block".into(), descriptor(ast, desc, "super")),
        ExprKind::Assign { target, value } => (":=".into(), expressions([target, value])),
        ExprKind::If { condition, then, otherwise } => {
            let branches = [(":then", Some(then)), (":else", otherwise)];
            let branches =
                branches.map(|(label, desc)| Some(Part::Group(label.into(), descriptor(ast, desc?, "super"))));
            ("if".into(), [Part::Expr(condition)].into_iter().chain(branches.into_iter().flatten()).collect())
        }
        ExprKind::Error => ("error".into(), vec![]),
    }
}
