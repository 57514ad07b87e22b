//! What the runtime needs of whatever executes instructions.

use rootstock_machine::FunctionId;
use rootstock_source::Span;

use crate::{Cause, Context, Request, Runtime};

/// Executes the bodies of a [`Program`](crate::Program).
pub trait Engine: Send + Sync + 'static {
    /// The activations of one coroutine.
    type Stack: Default + Send;

    /// Empties `stack`, and makes its next [`run`](Engine::run) call `function` with the arguments
    /// that are then in [`Context::transfer`].
    fn begin(&self, stack: &mut Self::Stack, function: FunctionId);

    /// Runs until the code needs the runtime. Running again answers that request.
    ///
    /// # Errors
    /// If the engine has no room for the stack or the code.
    fn run(&self, runtime: &Runtime, stack: &mut Self::Stack, context: &mut Context) -> Result<Request, Cause>;

    /// Tells where each activation stands, innermost first and inlined ones too.
    fn frames(&self, stack: &Self::Stack, visit: &mut dyn FnMut(FunctionId, Span));
}
