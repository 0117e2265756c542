//! Types and record layouts, for a 64-bit target with 64-bit `long`.

use std::rc::Rc;

use super::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntType {
    pub bits: u8,
    pub signed: bool,
}

impl IntType {
    pub const BOOL: IntType = IntType::unsigned(1);
    pub const INT: IntType = IntType::signed(32);
    pub const LONG: IntType = IntType::signed(64);
    pub const SIZE: IntType = IntType::unsigned(64);

    pub const fn signed(bits: u8) -> Self {
        IntType { bits, signed: true }
    }

    pub const fn unsigned(bits: u8) -> Self {
        IntType {
            bits,
            signed: false,
        }
    }

    pub fn min(self) -> i128 {
        if self.signed {
            -(1 << (self.bits - 1))
        } else {
            0
        }
    }

    pub fn max(self) -> i128 {
        (1 << (self.bits - u8::from(self.signed))) - 1
    }

    /// The value that `value` becomes when it is converted to this type.
    pub fn wrap(self, value: i128) -> i128 {
        if self == IntType::BOOL {
            return i128::from(value != 0);
        }
        value.wrapping_sub(self.min()).rem_euclid(1 << self.bits) + self.min()
    }

    pub fn promoted(self) -> IntType {
        if self.bits < 32 { IntType::INT } else { self }
    }

    /// The type in which C computes on two operands.
    pub fn common(self, other: IntType) -> IntType {
        let (a, b) = (self.promoted(), other.promoted());
        match a.bits.cmp(&b.bits) {
            std::cmp::Ordering::Less => b,
            std::cmp::Ordering::Greater => a,
            std::cmp::Ordering::Equal => IntType {
                bits: a.bits,
                signed: a.signed && b.signed,
            },
        }
    }
}

/// A struct, union or class by name, or a type whose definition was not found.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordType {
    pub name: Name,
    pub arguments: Vec<Type>,
    pub size: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    #[default]
    Unknown,
    Void,
    Int(IntType),
    Float {
        bytes: u8,
    },
    Pointer(Rc<Type>),
    /// Only in declarations. A use of a reference is lowered to a dereferenced pointer.
    Reference(Rc<Type>),
    Array(Rc<Type>, Option<u64>),
    Record(Rc<RecordType>),
    /// A growable run of elements that knows its length, such as a vector or a string.
    Sequence {
        element: Rc<Type>,
        terminated: bool,
    },
    Function(Rc<super::Signature>),
}

impl Type {
    /// The type that a parameter has which is declared with this one.
    pub fn decayed(self) -> Type {
        match self {
            Type::Array(element, _) => Type::Pointer(element),
            Type::Function(_) => self.pointer(),
            other => other,
        }
    }

    pub const BOOL: Type = Type::Int(IntType::BOOL);
    pub const CHAR: Type = Type::Int(IntType::signed(8));
    pub const INT: Type = Type::Int(IntType::INT);
    pub const SIZE: Type = Type::Int(IntType::SIZE);

    pub fn pointer(self) -> Type {
        Type::Pointer(Rc::new(self))
    }

    pub fn int(&self) -> Option<IntType> {
        match self {
            Type::Int(int) => Some(*int),
            _ => None,
        }
    }

    /// What a pointer points at, or what an array holds.
    pub fn target(&self) -> Option<&Type> {
        match self {
            Type::Pointer(to) | Type::Reference(to) | Type::Array(to, _) => Some(to),
            _ => None,
        }
    }

    pub fn is_pointer(&self) -> bool {
        self.target().is_some()
    }

    pub fn is_byte(&self) -> bool {
        self.int().is_some_and(|int| int.bits == 8)
    }

    /// Whether a value of this type is handled by its address.
    pub fn is_aggregate(&self) -> bool {
        match self {
            Type::Array(..) | Type::Sequence { .. } => true,
            Type::Record(record) => record.size.is_some(),
            _ => false,
        }
    }

    pub fn size(&self) -> Option<u64> {
        match self {
            Type::Unknown | Type::Function(_) => None,
            Type::Void => Some(1),
            Type::Int(int) => Some(u64::from(int.bits.div_ceil(8))),
            Type::Float { bytes } => Some(u64::from(*bytes)),
            Type::Pointer(_) | Type::Reference(_) => Some(8),
            Type::Array(element, count) => element.size()?.checked_mul((*count)?),
            Type::Record(record) => record.size,
            Type::Sequence { terminated, .. } => Some(if *terminated { 32 } else { 24 }),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: Name,
    pub ty: Type,
    /// `None` after a field of unknown size.
    pub offset: Option<u64>,
    /// The width of a bit field.
    pub bits: Option<u8>,
}

/// A layout. It includes the fields of base classes and of anonymous members.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub name: Name,
    pub fields: Vec<Field>,
    pub size: Option<u64>,
    pub align: u64,
    pub bases: Vec<Name>,
}

/// A field together with its record, so that its siblings can be found.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldRef {
    pub record: Rc<Record>,
    pub index: usize,
}

impl FieldRef {
    pub fn field(&self) -> &Field {
        &self.record.fields[self.index]
    }

    /// A field of a record whose definition was not found.
    pub fn unresolved(name: Name) -> FieldRef {
        let field = Field {
            name,
            ty: Type::Unknown,
            offset: None,
            bits: None,
        };
        FieldRef {
            record: Rc::new(Record {
                fields: vec![field],
                ..Record::default()
            }),
            index: 0,
        }
    }

    /// The two fields through which a [`Type::Sequence`] is modelled: its storage and its length.
    pub fn of_sequence(element: &Type, terminated: bool) -> [FieldRef; 2] {
        let field = |name: &str, ty: Type, offset: u64| Field {
            name: name.into(),
            ty,
            offset: Some(offset),
            bits: None,
        };
        let record = Rc::new(Record {
            name: if terminated { STRING } else { SEQUENCE }.into(),
            fields: vec![
                field("data", element.clone().pointer(), 0),
                field("size", Type::SIZE, 8),
            ],
            ..Record::default()
        });
        [0, 1].map(|index| FieldRef {
            record: record.clone(),
            index,
        })
    }

    pub fn in_sequence(&self) -> bool {
        self.record.name == SEQUENCE || self.in_string()
    }

    /// In a sequence that keeps a terminator after its last element.
    pub fn in_string(&self) -> bool {
        self.record.name == STRING
    }
}

const SEQUENCE: &str = "<sequence>";
const STRING: &str = "<string>";
