//! Help, completions and manual pages.

use std::fs;

use tempfile::TempDir;

use crate::command::rootstock;

#[test]
fn every_command_has_an_example_a_page_and_completions() {
    let folder = TempDir::new().unwrap();
    let (help, script) = (rootstock(&folder, "--help", 0), rootstock(&folder, "completions fish", 0));
    rootstock(&folder, "manual man/man1", 0);
    let page = |name: &str| fs::read_to_string(folder.path().join(format!("man/man1/{name}.1"))).unwrap();
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).filter(|&it| it != "help").collect();
    assert!(names.contains(&"run") && help.contains("Example: rootstock ") && page("rootstock").contains("NO_COLOR"));
    for name in names {
        let example = format!("Example: rootstock {name}");
        assert!(rootstock(&folder, &format!("{name} --help"), 0).contains(&example), "{name}");
        assert!(page(&format!("rootstock-{name}")).contains(&example), "{name}");
        assert!(script.contains(&format!("-a \"{name}\"")), "{name}");
    }
    assert!(script.contains("-l max-steps") && page("rootstock-run").contains("max\\-steps"));
}
