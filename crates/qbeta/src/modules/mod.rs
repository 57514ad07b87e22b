//! The tree of modules. A folder is listed when a name is looked up in it, and a file is read when its module is
//! reached, so a broken module that a program does not use does no harm.
//!
//! ```text
//! BETAworld          the folder of that name above the program, or else built in
//! ├─ BETA            the prelude: always built in
//! ├─ LIB             built in, but a module in the user's tree takes the place of its namesake
//! └─ workspace       for a file outside any tree: built in, and its children are the files beside that one
//! ```

mod files;
mod library;

use std::path::{Path, PathBuf};

use rootstock_source::{Diagnostic, Source, SourceId, Sources, Span};
use rustc_hash::FxHashMap;

use crate::syntax::{Ast, Decl, DeclId, DeclKind, Desc, Item, List, Parse, Role, Symbol};
pub use files::{Files, NoFiles};
use files::{module_file, source_named};
use library::BuiltIn;

const ROOT: &str = "BETAworld";

/// Names a module among [`Modules`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleId(pub u32);

#[derive(Default)]
struct Module {
    name: String,
    parent: Option<ModuleId>,
    /// Its file. Without one, it is the built-in module.
    file: Option<PathBuf>,
    /// The built-in module in its place, which lends it the children that it lacks.
    built_in: Option<&'static BuiltIn>,
    /// Where its children are.
    folder: Option<PathBuf>,
    /// The names in `folder`, once they are needed.
    entries: Option<Vec<String>>,
    decl: Option<DeclId>,
}

/// The modules of one program, as far as they have been reached.
pub struct Modules<'f> {
    /// The syntax trees.
    pub ast: Ast,
    /// The files that have been read.
    pub sources: Sources,
    /// What is wrong with them.
    pub diagnostics: Vec<Diagnostic>,
    files: &'f dyn Files,
    modules: Vec<Module>,
    children: FxHashMap<(ModuleId, Symbol), Option<ModuleId>>,
    main: ModuleId,
    /// The parent of a program that is outside any tree.
    lone_workspace: Option<ModuleId>,
}

impl<'f> Modules<'f> {
    /// The tree of the program in `source`, whose file is at `path`, and which is parsed at once.
    ///
    /// The path must be absolute for a tree above the current directory to be found.
    pub fn open(path: &Path, source: Source, files: &'f dyn Files) -> Modules<'f> {
        let mut modules = Modules {
            ast: Ast::default(),
            sources: Sources::default(),
            diagnostics: Vec::new(),
            files,
            modules: Vec::new(),
            children: FxHashMap::default(),
            main: ModuleId(0),
            lone_workspace: None,
        };
        let source = modules.sources.add(source);
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let decl = modules.parse(Some(source), path.parent(), &stem);
        modules.main = modules.find_in_tree(path).unwrap_or_else(|| modules.place_in_workspace(path, &stem, decl));
        let main = modules.main;
        modules.module(main).decl = Some(decl);
        modules
    }

    /// The root, `BETAworld`.
    pub fn root(&self) -> ModuleId {
        ModuleId(0)
    }

    /// The program.
    pub fn main(&self) -> ModuleId {
        self.main
    }

    /// The module around this one.
    pub fn parent(&self, module: ModuleId) -> Option<ModuleId> {
        self.modules[module.0 as usize].parent
    }

    /// The name of a module's folder or file.
    pub fn name(&self, module: ModuleId) -> &str {
        &self.modules[module.0 as usize].name
    }

    /// Whether a module is the user's, and not built in.
    pub fn has_file(&self, module: ModuleId) -> bool {
        self.modules[module.0 as usize].file.is_some()
    }

    /// Whether a file is part of the built-in library.
    pub fn is_built_in(&self, source: SourceId) -> bool {
        self.sources.get(source).is_some_and(|file| file.is_library())
    }

    /// The child module of that name. It is not read yet.
    pub fn child(&mut self, parent: ModuleId, name: Symbol) -> Option<ModuleId> {
        if let Some(&known) = self.children.get(&(parent, name)) {
            return known;
        }
        let child = self.find_child(parent, name).map(|child| self.add(child));
        self.children.insert((parent, name), child);
        child
    }

    /// The names that may be children of a module, to suggest one for a misspelt name.
    pub fn child_names(&mut self, parent: ModuleId) -> Vec<String> {
        let built_in = self.module(parent).built_in.into_iter().flat_map(|module| module.children);
        let entries = self.entries(parent).iter().filter_map(|entry| entry.split('.').next());
        built_in.map(|child| child.name).chain(entries).map(str::to_owned).collect()
    }

    /// The declaration `Name: obj ...` of a module, with its slots filled. A file that holds none counts as empty.
    pub fn decl(&mut self, module: ModuleId) -> DeclId {
        if let Some(decl) = self.module(module).decl {
            return decl;
        }
        let Module { name, file, built_in, .. } = self.module(module);
        let (name, file, built_in) = (name.clone(), file.clone(), *built_in);
        let source = match &file {
            Some(file) => match self.files.read(file) {
                Ok(source) => Some(self.sources.add(source)),
                Err(why) => {
                    self.diagnostics.push(Diagnostic::error(Span::NONE, why));
                    None
                }
            },
            None => built_in.map(|module| self.sources.add(module.source())),
        };
        let decl = self.parse(source, file.as_deref().and_then(Path::parent), &name);
        *self.module(module).decl.insert(decl)
    }

    /// Reads the children of `LIB.Dimensions` that the library has, for their units. They do not join the program.
    pub fn read_built_in_dimensions(&mut self) -> Option<()> {
        let (library, name) = (self.child(self.root(), Symbol::LIB)?, self.ast.names.symbol("Dimensions"));
        let dimensions = self.child(library, name)?;
        for built_in in self.module(dimensions).built_in?.children {
            let name = self.ast.names.symbol(built_in.name);
            let dimension = self.child(dimensions, name)?;
            self.decl(dimension);
        }
        Some(())
    }

    fn module(&mut self, module: ModuleId) -> &mut Module {
        &mut self.modules[module.0 as usize]
    }

    fn add(&mut self, module: Module) -> ModuleId {
        self.modules.push(module);
        ModuleId(self.modules.len() as u32 - 1)
    }

    fn add_root(&mut self, file: Option<PathBuf>) -> ModuleId {
        let folder = file.as_deref().and_then(Path::parent).map(Path::to_owned);
        self.add(Module { name: ROOT.into(), file, built_in: Some(&library::ROOT), folder, ..Module::default() })
    }

    fn parse(&mut self, source: Option<SourceId>, folder: Option<&Path>, name: &str) -> DeclId {
        let files = self.files;
        let slots = |slot: &str| {
            let Some(body) = folder.map(|folder| folder.join("body")) else { return Ok(None) };
            source_named(&files.list(&body), slot).map(|file| files.read(&body.join(file))).transpose()
        };
        let parse =
            Parse { ast: &mut self.ast, sources: &mut self.sources, diagnostics: &mut self.diagnostics, slots: &slots };
        source.and_then(|source| parse.module(source)).unwrap_or_else(|| {
            let span = Span::NONE;
            let desc = Desc { superpattern: None, signature: List::EMPTY, items: List::EMPTY, has_block: true, span };
            let (name, desc) = (self.ast.names.name(name, span), self.ast.add(desc));
            self.ast.add(Decl { name, kind: DeclKind::Obj, role: Role::Plain, desc })
        })
    }

    /// The module that the file at `path` is, if it and all folders up to a root are modules.
    fn find_in_tree(&mut self, path: &Path) -> Option<ModuleId> {
        let folder = path.parent()?;
        let root = folder.ancestors().find(|ancestor| ancestor.ends_with(ROOT))?;
        if !path.file_stem()?.eq_ignore_ascii_case(folder.file_name()?) {
            return None;
        }
        let root_file = module_file(self.files, root)?;
        let root_module = self.add_root(Some(root_file));
        let found = folder.strip_prefix(root).ok()?.iter().try_fold(root_module, |parent, step| {
            let name = self.ast.names.symbol(&step.to_string_lossy());
            self.child(parent, name)
        });
        if found.is_none() {
            self.modules.clear();
            self.children.clear();
        }
        found
    }

    fn place_in_workspace(&mut self, path: &Path, stem: &str, decl: DeclId) -> ModuleId {
        let root = self.add_root(None);
        let (built_in, folder) = (Some(&library::WORKSPACE), path.parent().map(Path::to_owned));
        let workspace =
            self.add(Module { name: "workspace".into(), parent: Some(root), built_in, folder, ..Module::default() });
        self.children.insert((root, Symbol::WORKSPACE), Some(workspace));
        self.lone_workspace = Some(workspace);
        let name = self.ast[decl].name;
        let main =
            self.add(Module { name: self.ast.spelling(name).into(), parent: Some(workspace), ..Module::default() });
        // Its siblings know it by its file.
        let stem = self.ast.names.symbol(stem);
        for name in [name.symbol, stem] {
            if !self.is_library_name(name) {
                self.children.insert((workspace, name), Some(main));
            }
        }
        main
    }

    fn entries(&mut self, module: ModuleId) -> &[String] {
        let files = self.files;
        let Module { folder, entries, .. } = self.module(module);
        entries.get_or_insert_with(|| folder.as_deref().map_or_default(|folder| files.list(folder)))
    }

    fn find_child(&mut self, parent: ModuleId, symbol: Symbol) -> Option<Module> {
        let is_lone = Some(parent) == self.lone_workspace;
        if is_lone && self.is_library_name(symbol) {
            return None;
        }
        let is_prelude = parent == self.root() && symbol == Symbol::BETA;
        self.entries(parent);
        let name = self.ast.names.text(symbol);
        let Module { built_in, folder, entries, .. } = &self.modules[parent.0 as usize];
        let built_in = built_in.and_then(|module| module.child(name));
        let mut child = Module { parent: Some(parent), built_in, ..Module::default() };
        if let (Some(folder), Some(entries), false) = (folder, entries, is_prelude) {
            if let Some(entry) = entries.iter().find(|entry| entry.eq_ignore_ascii_case(name)) {
                child.name.clone_from(entry);
                child.file = module_file(self.files, child.folder.insert(folder.join(entry)));
            }
            if let Some(file) = source_named(entries, name).filter(|_| is_lone && child.file.is_none()) {
                child.name = file[..name.len()].to_owned();
                child.file = Some(folder.join(file));
            }
        }
        if child.file.is_none() {
            child.name = built_in?.name.to_owned();
        }
        Some(child)
    }

    /// Whether every program needs the name: a file `array.qbeta` must not hide `Array` from those beside it.
    fn is_library_name(&mut self, name: Symbol) -> bool {
        let root = self.root();
        let strings = self.child(root, Symbol::LIB).and_then(|library| self.child(library, Symbol::STRING_LIB));
        [Symbol::BETA, Symbol::LIB, Symbol::STRING_LIB].contains(&name)
            || [self.child(root, Symbol::BETA), strings].into_iter().flatten().any(|module| {
                let decl = self.decl(module);
                let items = &self.ast[self.ast[self.ast[decl].desc].items];
                items.iter().any(|item| matches!(*item, Item::Decl(decl) if self.ast[decl].name.symbol == name))
            })
    }
}
