//! Comparing each way of running a program with the interpreter.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use rootstock::machine::Verified;
use rootstock::{Config, Engine};

use crate::behaviour::{Behaviour, gist};
use crate::dice::Dice;
use crate::forms::Form;
use crate::{Ending, Program};

/// A program that takes more steps is compared only under this limit.
const STEPS: u64 = 20_000;

impl Program {
    fn interpreter(&self, steps: u64) -> Config {
        Config {
            engine: Engine::Interpreter,
            max_steps: Some(steps),
            memory_size: Some(self.memory_size),
            ..Config::default()
        }
    }

    /// Runs it in the interpreter, as native code, and with tiering at odd moments; and then in its other forms.
    ///
    /// # Errors
    /// What differs, or why the program was refused.
    pub fn check(&self) -> Result<Ending, String> {
        let module = self.module()?;
        let wanted = Behaviour::of(&module, self.interpreter(STEPS), None);
        self.check_engines(&module, &wanted)?;
        if wanted.ending != Ending::Endless {
            for Form { name, module, observers } in self.other_forms()? {
                let found = Behaviour::of(&module, self.interpreter(100 * STEPS), observers.as_ref());
                // Places and wording differ between the forms.
                wanted.require(&Behaviour { error: wanted.error.clone(), ..found }, name)?;
            }
        }
        Ok(wanted.ending)
    }

    fn check_engines(&self, module: &Verified, unlimited: &Behaviour) -> Result<(), String> {
        let mut dice = Dice::new(self.seed.rotate_left(32));
        // Code that counts steps is other code, and must stop at the very same one.
        let max_steps = (unlimited.ending == Ending::Endless || dice.one_in(5)).then(|| 1 << dice.below(13));
        let max_steps = max_steps.map(|least| (least + dice.below(least)) as u64);
        let limited = max_steps.map(|steps| Behaviour::of(module, self.interpreter(steps), None));
        for (engine, warm_up) in [(Engine::Native, None), (Engine::Auto, Some(dice.pick(&[3, 10, 30, 200])))] {
            let warm_up = warm_up.map(|most| 1 + dice.below(most) as u32);
            let (bounds_checks, stress) = (dice.one_in(4), dice.one_in(4));
            // Under a time limit alone it is other code again.
            let timeout = dice.one_in(3).then_some(Duration::from_secs(600));
            let config = Config { engine, warm_up, max_steps, timeout, bounds_checks, stress, ..self.interpreter(0) };
            let how = format!(
                "{engine:?} with warm_up {warm_up:?}, max_steps {max_steps:?}, timeout {timeout:?}, \
                 bounds_checks {bounds_checks}, stress {stress}"
            );
            limited.as_ref().unwrap_or(unlimited).require(&Behaviour::of(module, config, None), &how)?;
        }
        Ok(())
    }

    /// Compares a command such as `rootstock run` with the interpreter. The command gets `--memory-size` and the
    /// program's name, under which it must be in `folder`. An endless program is not run.
    ///
    /// # Errors
    /// What differs, or why the command cannot be run.
    pub fn check_command(&self, mut command: Command, folder: &Path) -> Result<Ending, String> {
        let wanted = Behaviour::of(&self.module()?, self.interpreter(STEPS), None);
        if wanted.ending != Ending::Endless {
            command.args(["--memory-size", &self.memory_size.to_string(), &self.name]);
            let ended = command.current_dir(folder).stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
            let [output, said] = [ended.stdout, ended.stderr].map(String::from_utf8_lossy_owned);
            let status = ended.status.code().ok_or_else(|| format!("{}: {said}", ended.status))?;
            wanted.require(&Behaviour { ending: wanted.ending, status, output, error: gist(&said) }, "the command")?;
        }
        Ok(wanted.ending)
    }
}
