//! What the runtime needs of whatever executes instructions.

use std::ops::ControlFlow;

use rootstock_machine::FunctionId;
use rootstock_source::Span;

use crate::{Cause, Context, Request, Runtime, Visitor};

/// Executes the bodies of a [`Program`](crate::Program).
pub trait Engine: Send + Sync + 'static {
    /// The activations of one coroutine, or of one call that has a mark or a clean-up.
    type Stack: Default + Send + 'static;

    /// Empties `stack`, and makes its next [`run`](Engine::run) call `function` with the arguments
    /// that are then in [`Context::transfer`].
    fn begin(&self, stack: &mut Self::Stack, function: FunctionId);

    /// Empties `stack`.
    fn clear(&self, stack: &mut Self::Stack);

    /// The host memory that `stack` takes. Whatever that grows by is added to [`Context::stack_growth`].
    fn bytes(&self, stack: &Self::Stack) -> usize;

    /// Runs until the code needs the runtime. Running again answers that request.
    ///
    /// # Errors
    /// If the engine has no room for the stack or the code.
    fn run(&self, runtime: &Runtime, stack: &mut Self::Stack, context: &mut Context) -> Result<Request, Cause>;

    /// As much of [`run`](Engine::run) as is short and cannot fail. If it gives no request, `run` follows at once.
    fn go_on(&self, stack: &mut Self::Stack, context: &mut Context) -> Option<Request>;

    /// Tells where each activation stands, innermost first and inlined ones too.
    fn frames(&self, stack: &Self::Stack, visit: &mut dyn FnMut(FunctionId, Span));

    /// Shows the activations that are interpreted. The runtime adds what it knows of their segment.
    fn activations(&self, _stack: &Self::Stack, _visit: &mut Visitor) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// A copy of a stack that is all interpreted.
    fn duplicate(&self, _stack: &Self::Stack) -> Self::Stack {
        Default::default()
    }

    /// Replaces each live reference of a stack that has made a request. Gives the number of frames.
    fn roots(&self, stack: &mut Self::Stack, visit: &mut dyn FnMut(u32) -> u32) -> usize;
}
