//! The plain data in a Python pickle of protocol 2 to 5. Python's `pickletools` lists the opcodes.
//!
//! A call is only recorded, and nothing is run. Values refer to containers by number, so sharing
//! copies nothing, and no nesting is deep enough to overflow the stack here.

use alloc::{collections::BTreeMap, format, vec::Vec};

use super::{Allowance, invalid, shortened};
use crate::error::{FileError, Result};

/// A tensor takes about 30 opcodes, and a number in a list takes one.
const MAX_OPCODES: u64 = 1 << 21;

/// `G` is what the caller makes of a global, which is the name of a class or a function.
#[derive(Clone, Copy)]
pub(super) enum Value<'a, G> {
    Int(i64),
    Text(&'a str),
    Global(G),
    /// A tuple, a list or a set.
    List(usize),
    /// Its items are keys and values in turn.
    Dict(usize),
    /// Its items are the arguments.
    Call(G, usize),
    /// The items of a reference to something outside the pickle.
    Persistent(usize),
    /// `None`, a truth value, a float, bytes or a huge integer.
    Other,
}

pub(super) struct Pickle<'a, G> {
    pub root: Value<'a, G>,
    containers: Vec<Vec<Value<'a, G>>>,
}

impl<'a, G: Copy> Pickle<'a, G> {
    /// Refuses every global, given by its module and its name, that is not `known`.
    pub fn parse(bytes: &'a [u8], known: fn(&str, &'a str) -> Option<G>) -> Result<Self> {
        let (stack, marks, memo, containers) = Default::default();
        let mut parser = Parser { rest: bytes, stack, marks, memo, containers };
        let mut opcodes = Allowance::new("opcodes in the pickle", MAX_OPCODES);
        loop {
            opcodes.spend(1)?;
            let at = bytes.len() - parser.rest.len();
            match parser.step() {
                Some(Step::Next) => {}
                Some(Step::Global(module, name)) => {
                    let global = known(module, name).ok_or_else(|| FileError::PythonObject {
                        name: shortened(&format!("{module}.{name}")),
                    })?;
                    parser.stack.push(Value::Global(global));
                }
                Some(Step::Stop(root)) => return Ok(Self { root, containers: parser.containers }),
                None => {
                    return Err(invalid(format!(
                        "its pickle is damaged at byte {at}, or has a protocol other than 2 to 5"
                    )));
                }
            }
        }
    }

    pub fn items(&self, container: usize) -> &[Value<'a, G>] {
        &self.containers[container]
    }
}

enum Step<'a, G> {
    Next,
    Global(&'a str, &'a str),
    Stop(Value<'a, G>),
}

struct Parser<'a, G> {
    rest: &'a [u8],
    stack: Vec<Value<'a, G>>,
    marks: Vec<usize>,
    memo: BTreeMap<u64, Value<'a, G>>,
    containers: Vec<Vec<Value<'a, G>>>,
}

impl<'a, G: Copy> Parser<'a, G> {
    /// Reads one opcode. `None` if it is unknown, or does not find what it needs.
    fn step(&mut self) -> Option<Step<'a, G>> {
        let opcode = self.number(1)? as u8;
        let value = match opcode {
            // BININT1, BININT2, BININT, LONG1
            b'K' => Value::Int(self.number(1)? as i64),
            b'M' => Value::Int(self.number(2)? as i64),
            b'J' => signed(self.take(4)?),
            0x8a => signed(self.counted(1)?),
            // SHORT_BINUNICODE, BINUNICODE
            0x8c => text(self.counted(1)?),
            b'X' => text(self.counted(4)?),
            // NONE, NEWTRUE, NEWFALSE; BINFLOAT; SHORT_BINBYTES; BINBYTES, LONG4; BYTEARRAY8
            b'N' | 0x88 | 0x89 => Value::Other,
            b'G' => self.take(8).and(Some(Value::Other))?,
            b'C' => self.counted(1).and(Some(Value::Other))?,
            b'B' | 0x8b => self.counted(4).and(Some(Value::Other))?,
            0x96 => self.counted(8).and(Some(Value::Other))?,
            // EMPTY_DICT; EMPTY_TUPLE, EMPTY_LIST, EMPTY_SET; TUPLE1 to TUPLE3; TUPLE, FROZENSET
            b'}' => Value::Dict(self.contain_last(0)?),
            b')' | b']' | 0x8f => Value::List(self.contain_last(0)?),
            0x85..=0x87 => Value::List(self.contain_last(usize::from(opcode - 0x84))?),
            b't' | 0x91 => Value::List(self.since_mark().and_then(|len| self.contain_last(len))?),
            // BINGET, LONG_BINGET
            b'h' => self.number(1).and_then(|key| self.memo.get(&key).copied())?,
            b'j' => self.number(4).and_then(|key| self.memo.get(&key).copied())?,
            // BINPERSID
            b'Q' => match self.stack.pop()? {
                Value::List(items) => Value::Persistent(items),
                _ => return None,
            },
            // REDUCE, NEWOBJ
            b'R' | 0x81 => match (self.stack.pop()?, self.stack.pop()?) {
                // A class that is called with nothing, such as `OrderedDict`, gets its items next.
                (Value::List(arguments), Value::Global(_))
                    if self.containers[arguments].is_empty() =>
                {
                    Value::Dict(self.contain_last(0)?)
                }
                (Value::List(arguments), Value::Global(global)) => Value::Call(global, arguments),
                _ => return None,
            },
            // GLOBAL, STACK_GLOBAL
            b'c' => return Some(Step::Global(self.line()?, self.line()?)),
            0x93 => match (self.stack.pop()?, self.stack.pop()?) {
                (Value::Text(name), Value::Text(module)) => {
                    return Some(Step::Global(module, name));
                }
                _ => return None,
            },
            b'.' => return self.stack.pop().map(Step::Stop),
            _ => return self.change(opcode).and(Some(Step::Next)),
        };
        self.stack.push(value);
        Some(Step::Next)
    }

    /// The opcodes that make no value.
    fn change(&mut self, opcode: u8) -> Option<()> {
        match opcode {
            // PROTO, FRAME, MARK
            0x80 => _ = self.take(1)?,
            0x95 => _ = self.take(8)?,
            b'(' => self.marks.push(self.stack.len()),
            // BINPUT, LONG_BINPUT, MEMOIZE
            b'q' => self.number(1).and_then(|key| self.remember(key))?,
            b'r' => self.number(4).and_then(|key| self.remember(key))?,
            0x94 => self.remember(self.memo.len() as u64)?,
            // APPEND; SETITEM; APPENDS, SETITEMS, ADDITEMS
            b'a' => self.append_last(1)?,
            b's' => self.append_last(2)?,
            b'e' | b'u' | 0x90 => self.since_mark().and_then(|len| self.append_last(len))?,
            // BUILD sets attributes, such as the versions of a `state_dict`'s modules.
            b'b' => _ = self.stack.pop()?,
            _ => return None,
        }
        Some(())
    }

    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..len)
    }

    /// A little-endian number of `len` bytes.
    fn number(&mut self, len: usize) -> Option<u64> {
        Some(self.take(len)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Bytes that follow their count, which has `len` bytes itself.
    fn counted(&mut self, len: usize) -> Option<&'a [u8]> {
        let count = self.number(len)?.try_into().ok()?;
        self.take(count)
    }

    fn line(&mut self) -> Option<&'a str> {
        let end = self.rest.iter().position(|&byte| byte == b'\n')?;
        str::from_utf8(&self.take(end + 1)?[..end]).ok()
    }

    fn remember(&mut self, key: u64) -> Option<()> {
        self.memo.insert(key, *self.stack.last()?);
        Some(())
    }

    /// Removes the latest mark, and counts the values above it.
    fn since_mark(&mut self) -> Option<usize> {
        self.stack.len().checked_sub(self.marks.pop()?)
    }

    /// Moves `len` values from the stack to a new container.
    fn contain_last(&mut self, len: usize) -> Option<usize> {
        let start = self.stack.len().checked_sub(len)?;
        self.containers.push(self.stack.drain(start..).collect());
        Some(self.containers.len() - 1)
    }

    /// Moves `len` values from the stack to the container beneath them.
    fn append_last(&mut self, len: usize) -> Option<()> {
        let below = self.stack.len().checked_sub(len + 1)?;
        let container = match self.stack[below] {
            Value::List(container) => container,
            Value::Dict(container) if len.is_multiple_of(2) => container,
            _ => return None,
        };
        self.containers[container].extend(self.stack.drain(below + 1..));
        Some(())
    }
}

fn signed<'a, G>(bytes: &[u8]) -> Value<'a, G> {
    let sign = if bytes.last().is_some_and(|&top| top >= 0x80) { -1 } else { 0 };
    match bytes.len() {
        ..=8 => Value::Int(bytes.iter().rfold(sign, |number, &byte| number << 8 | i64::from(byte))),
        _ => Value::Other,
    }
}

/// Python's strings can hold lone surrogates, which Rust's cannot.
fn text<G>(bytes: &[u8]) -> Value<'_, G> {
    str::from_utf8(bytes).map_or(Value::Other, Value::Text)
}
