//! The limit on nesting, on the command's own stack.

use crate::command::{folder_with, rootstock};

#[test]
fn qbeta_nests_up_to_its_limit() {
    for (depth, status, said) in [(995, 0, "1"), (1005, 1, "1000")] {
        let loops: String = (1..depth).map(|level| format!("{}for (1):to(1):repeat\n", "  ".repeat(level))).collect();
        let folder = folder_with("deep.qbeta", &format!("deep: obj\n{loops}{}putint(inx)", "  ".repeat(depth)));
        assert!(rootstock(&folder, "run deep.qbeta", status).contains(said));
    }
}
