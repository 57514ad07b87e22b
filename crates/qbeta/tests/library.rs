//! A program checks only as much of the library as it reaches. This checks the rest.

use std::fs;
use std::path::{Path, PathBuf};

use rootstock_qbeta::modules::{Files, Modules};
use rootstock_source::{Source, Style};

/// A user's tree that holds just a copy of one module of the library, in this folder.
struct TreeWith(PathBuf);

impl Files for TreeWith {
    fn read(&self, _: &Path) -> Result<Source, String> {
        Ok(Source::new("the root", "BETAworld: obj"))
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let next = self.0.strip_prefix(folder).ok().and_then(|rest| rest.iter().next());
        let file = (folder.ends_with("BETAworld") || folder == self.0).then(|| folder.with_extension("qbeta"));
        next.into_iter()
            .chain(file.as_deref().and_then(Path::file_name))
            .map(|it| it.to_string_lossy().into())
            .collect()
    }
}

fn check_all(folder: &Path) -> usize {
    let mut count = 0;
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            count += check_all(&path);
            continue;
        }
        let tree = TreeWith(Path::new("/BETAworld").join(path.strip_prefix("library").unwrap()).with_extension(""));
        let source = Source::new(path.display().to_string(), fs::read(&path).unwrap());
        let compiled = rootstock_qbeta::compile(Modules::open(&tree.0.join(path.file_name().unwrap()), source, &tree));
        let messages = compiled.diagnostics.iter().map(|it| it.render(&compiled.sources, Style::Plain) + "\n");
        assert!(compiled.diagnostics.is_empty(), "{}", messages.collect::<String>());
        count += 1;
    }
    count
}

#[test]
fn every_module_compiles_without_a_warning() {
    assert!(check_all(Path::new("library/LIB")) > 40);
}
