//! The parser and the module tree, through their public interface.

use std::assert_matches;
use std::path::Path;

use rootstock_qbeta::modules::{Files, ModuleId, Modules, NoFiles};
use rootstock_qbeta::syntax::{MAX_NESTING, outline};
use rootstock_source::Source;

/// Files in memory: paths and texts.
struct Memory(&'static [(&'static str, &'static str)]);

impl Files for Memory {
    fn read(&self, path: &Path) -> Result<Source, String> {
        let &(name, text) = self.0.iter().find(|(name, _)| Path::new(name) == path).ok_or("no such file")?;
        Ok(Source::new(name, text))
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let below = self.0.iter().filter_map(|(name, _)| Path::new(name).strip_prefix(folder).ok()?.iter().next());
        below.map(|name| name.to_string_lossy().into()).collect()
    }
}

impl Memory {
    fn open(&self, path: &str) -> Modules<'_> {
        Modules::open(Path::new(path), self.read(Path::new(path)).unwrap(), self)
    }
}

fn alone(text: impl Into<Vec<u8>>) -> Modules<'static> {
    Modules::open(Path::new("m.qbeta"), Source::new("m.qbeta", text), &NoFiles)
}

fn errors(modules: &Modules) -> Vec<String> {
    modules.diagnostics.iter().map(|it| format!("{} {}", modules.sources.place(it.span).unwrap(), it.message)).collect()
}

/// The tree of the main module's items on one line, with a dot for each level.
fn tree(mut modules: Modules) -> String {
    assert_eq!(errors(&modules), [""; 0]);
    let decl = modules.decl(modules.main());
    let lines =
        outline(&modules.ast, decl).lines().skip(1).map(|line| line[2..].replace("  ", ".")).collect::<Vec<_>>();
    lines.join(" ")
}

fn item(text: &str) -> String {
    tree(alone(format!("m: obj\n   {text}")))
}

fn descend(modules: &mut Modules, from: ModuleId, path: &str) -> Option<ModuleId> {
    path.split('.').try_fold(from, |parent, name| {
        let name = modules.ast.names.symbol(name);
        modules.child(parent, name)
    })
}

#[test]
fn operators_bind_by_their_class() {
    assert_eq!(item("a + b * c ^ 2 < d"), "< .+ ..a ..* ...b ...^ ....c ....2 .d");
    assert_eq!(item("a - b - c"), "- .- ..a ..b .c");
    assert_eq!(item("!a.b && c"), "&& .! ..b ...of ....a .c");
    assert_eq!(item("x:=-a*-2"), ":= .x .* ..- ...a ..-2");
}

#[test]
fn a_block_is_an_argument_only_next_to_a_keyword_part() {
    assert_eq!(item("p {a}"), "singular object .super ..p .a");
    assert_eq!(item("p {a}\n   :q {b}"), "p:q .block ..a .block ..b");
    assert_eq!(item("if f(x) :then g(y) :else h"), "if .f ..x .:then ..g ...y .:else ..h");
}

#[test]
fn literals() {
    assert_eq!(item("f(-2147483648, 1.5e3, '\\n', 9 \"m/s\")"), "f .-2147483648 .1500.0 .'\\n' .unit m/s ..9");
    assert_eq!(item(r#""a{b}\{\"""#), r#"interpolation ."a" .b ."{\"""#);
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let plain = tree(alone("m: obj\n   p(1,\n 2)\n   q\n"));
    assert_eq!(tree(alone(b"\xef\xbb\xbfm: obj \xa7 \xe5\r\n   p(1,\r\n\t2) \t\r\n      -- x\r\n   q")), plain);
    assert_eq!(tree(alone("m: obj § å\n\u{a0} \u{a0}p(1,\u{a0}2) \\ joined\n ; q")), plain);
}

#[test]
fn all_errors_are_reported_in_one_go() {
    let text = "m: obj\n   a:var integer\n   f(1\n   g()\n   p(x: var)\n      1 +\n  b\n   \"{a\"\n\tc\n   ]";
    let expected = [
        "m.qbeta:2:5 expected `:`, found `:var`",
        "m.qbeta:3:5 this `(` is never closed",
        "m.qbeta:4:5 empty brackets: a pattern without parameters is invoked by its name alone",
        "m.qbeta:5:12 expected a type, found `)`",
        "m.qbeta:6:10 expected an expression, found the end of the line",
        "m.qbeta:7:3 this line is not indented like any block around it",
        "m.qbeta:8:5 a `{` in a string needs an expression and a `}` after it",
        "m.qbeta:9:1 a tab in the indentation: indent with spaces, here and below",
        "m.qbeta:10:4 this `]` closes nothing",
    ];
    assert_eq!(errors(&alone(text)), expected);
}

#[test]
fn no_part_of_a_file_upsets_the_parser() {
    let text = include_bytes!("../library/LIB/Collections/MapLib.qbeta");
    for cut in (0..text.len()).step_by(7) {
        assert!(!alone([&text[..cut], b" #", &text[cut + 1..]].concat()).sources.files().is_empty());
        assert!(!alone([&text[..cut], b"\n("].concat()).diagnostics.is_empty());
    }
}

#[test]
fn nesting_is_limited() {
    let check = || {
        for (before, after) in
            [("(", ")"), ("f(", ")"), ("p {", "}"), ("- ", ""), ("a + ", ""), ("a.", ""), ("p: {", "}")]
        {
            let nested =
                |levels| errors(&alone(format!("m: obj\n {}a{}", before.repeat(levels), after.repeat(levels))));
            assert_eq!(nested(MAX_NESTING - 2), [""; 0], "{before}");
            assert_matches!(&nested(20 * MAX_NESTING)[..], [only] if only.contains("1000 levels"), "{before}");
        }
    };
    std::thread::Builder::new().stack_size(64 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_tree_is_found_from_the_place_of_the_file() {
    let files = Memory(&[
        ("/BETAworld/BETAworld.xbeta", "BETAworld: obj"),
        ("/BETAworld/BETA/BETA.qbeta", "never read"),
        ("/BETAworld/LIB/Complex/Complex.qbeta", "Complex: obj"),
        ("/BETAworld/Home/home.qbeta", "Home: obj\n  <<part>>\n  <<absent>>\n  c"),
        ("/BETAworld/Home/body/Part.qbeta", "a\nb"),
        ("/BETAworld/Home/Broken/Broken.qbeta", ")"),
    ]);
    let mut modules = files.open("/BETAworld/Home/home.qbeta");
    let root = modules.root();
    assert_eq!(modules.parent(modules.main()), Some(root));
    for (path, is_built_in) in [("beta", true), ("LIB.Complex", false), ("LIB.StringLib", true)] {
        let module = descend(&mut modules, root, path).unwrap();
        let decl = modules.decl(module);
        assert_eq!(modules.is_built_in(modules.ast[decl].name.span.source), is_built_in, "{path}");
    }
    assert!(descend(&mut modules, root, "Home.Broken").is_some());
    assert_eq!(descend(&mut modules, root, "Home.body"), None);
    assert_eq!(tree(modules), "a b c");
}

#[test]
fn the_files_beside_a_lone_one_are_its_siblings() {
    let files = Memory(&[
        ("/p/main.qbeta", "main: obj {<<loop>>}"),
        ("/p/body/loop.qbeta", "<<loop>>"),
        ("/p/Tools.qbeta", "Tools: obj"),
        ("/p/Deep/Deep.xbeta", "Deep: obj"),
        ("/p/array.qbeta", "array: obj"),
    ]);
    let mut modules = files.open("/p/main.qbeta");
    let workspace = modules.parent(modules.main()).unwrap();
    for (name, is_found) in [("tools", true), ("deep", true), ("array", false), ("other", false)] {
        assert_eq!(descend(&mut modules, workspace, name).is_some(), is_found, "{name}");
    }
    assert_eq!(errors(&modules), ["/p/body/loop.qbeta:1:3 the slot `loop` is used twice in this module"]);
}
