//! What an environment's Python is asked about FBGEMM.

use crate::python::Script;

pub const QUESTIONS: Script = Script(include_str!("questions.py"));
