//! Pure expressions. Their constructors fold constants.

use std::rc::Rc;

use super::{FieldRef, IntType, Name, Span, Type, VarId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    And,
    Or,
    Xor,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl BinaryOp {
    pub fn from_symbol(symbol: &str) -> Option<BinaryOp> {
        use BinaryOp::*;
        Some(match symbol {
            "+" => Add,
            "-" => Sub,
            "*" => Mul,
            "/" => Div,
            "%" => Rem,
            "<<" => Shl,
            ">>" => Shr,
            "&" => And,
            "|" => Or,
            "^" => Xor,
            "==" => Eq,
            "!=" => Ne,
            "<" => Lt,
            "<=" => Le,
            ">" => Gt,
            ">=" => Ge,
            _ => return None,
        })
    }

    pub fn symbol(self) -> &'static str {
        const SYMBOLS: [&str; 16] = [
            "+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "==", "!=", "<", "<=", ">", ">=",
        ];
        SYMBOLS[self as usize]
    }

    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(self, Eq | Ne | Lt | Le | Gt | Ge)
    }

    /// The exact result, or `None` where it is undefined or too large.
    pub fn apply(self, a: i128, b: i128) -> Option<i128> {
        use BinaryOp::*;
        let shift = || u32::try_from(b).ok().filter(|by| *by < 64);
        match self {
            Add => a.checked_add(b),
            Sub => a.checked_sub(b),
            Mul => a.checked_mul(b),
            Div => a.checked_div(b),
            Rem => a.checked_rem(b),
            Shl => a.checked_mul(1 << shift()?),
            Shr => Some(a >> shift()?),
            And => Some(a & b),
            Or => Some(a | b),
            Xor => Some(a ^ b),
            Eq => Some((a == b).into()),
            Ne => Some((a != b).into()),
            Lt => Some((a < b).into()),
            Le => Some((a <= b).into()),
            Gt => Some((a > b).into()),
            Ge => Some((a >= b).into()),
        }
    }
}

/// `Var`, `Global`, `Field`, `Deref`, `Index` and `Outer` are places: they can be assigned and have an address.
#[derive(Clone, Debug)]
pub enum ExprKind {
    Int(i128),
    Str(Rc<str>),
    Var(VarId),
    Global(Name),
    /// A field of the place.
    Field(Rc<Expr>, FieldRef),
    Deref(Rc<Expr>),
    AddressOf(Rc<Expr>),
    /// A pointer moved by a number of elements. `a[i]` is the `Deref` of one.
    Offset(Rc<Expr>, Rc<Expr>),
    /// Both operands have the type in which the operation is computed. The difference of two
    /// pointers is in bytes.
    Binary(BinaryOp, Rc<Expr>, Rc<Expr>),
    Cast(Rc<Expr>),
    /// The size of a type whose definition was not found.
    SizeOf(Name),
    /// An element of a list or a map, by its key. An `Unknown` key is any element; assigned to, a new one.
    Index(Rc<Expr>, Rc<Expr>),
    /// A new list, map or record. An entry without a key gets the next position.
    Collection(Rc<[(Option<Expr>, Expr)]>),
    /// One of the function's nested functions, with the variables that it sees.
    Closure(usize),
    /// A variable of the function this many levels out.
    Outer(u32, VarId),
    /// A value that is not modelled.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type, span: Span) -> Expr {
        Expr { kind, ty, span }
    }

    pub fn int(value: i128, ty: IntType, span: Span) -> Expr {
        Expr::new(ExprKind::Int(value), Type::Int(ty), span)
    }

    pub fn unknown(ty: Type, span: Span) -> Expr {
        Expr::new(ExprKind::Unknown, ty, span)
    }

    pub fn constant(&self) -> Option<i128> {
        match self.kind {
            ExprKind::Int(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_place(&self) -> bool {
        use ExprKind::*;
        matches!(
            self.kind,
            Var(_) | Global(_) | Field(..) | Deref(_) | Index(..) | Outer(..)
        )
    }

    pub fn at(self, span: Span) -> Expr {
        Expr { span, ..self }
    }

    pub fn cast(self, ty: &Type) -> Expr {
        if self.ty == *ty || *ty == Type::Unknown {
            return self;
        }
        let span = self.span;
        let kind = match (self.constant(), ty) {
            (Some(value), Type::Int(int)) => ExprKind::Int(int.wrap(value)),
            (Some(value), _) => ExprKind::Int(value),
            _ => ExprKind::Cast(Rc::new(self)),
        };
        Expr::new(kind, ty.clone(), span)
    }

    pub fn binary(op: BinaryOp, left: Expr, right: Expr, ty: Type, span: Span) -> Expr {
        let exact = left
            .constant()
            .zip(right.constant())
            .and_then(|(a, b)| op.apply(a, b));
        let kind = match (exact, &ty) {
            (Some(value), Type::Int(int)) => ExprKind::Int(int.wrap(value)),
            _ => ExprKind::Binary(op, Rc::new(left), Rc::new(right)),
        };
        Expr::new(kind, ty, span)
    }

    pub fn address(self) -> Expr {
        let (ty, span) = (self.ty.clone().pointer(), self.span);
        Expr::new(ExprKind::AddressOf(Rc::new(self)), ty, span)
    }

    /// Calls `visit` with this expression and all inside it.
    pub fn walk(&self, visit: &mut dyn FnMut(&Expr)) {
        use ExprKind::*;
        visit(self);
        match &self.kind {
            Field(inner, _) | Deref(inner) | AddressOf(inner) | Cast(inner) => inner.walk(visit),
            Offset(left, right) | Binary(_, left, right) | Index(left, right) => {
                left.walk(visit);
                right.walk(visit);
            }
            Collection(entries) => {
                let parts = entries
                    .iter()
                    .flat_map(|(key, value)| key.iter().chain([value]));
                parts.for_each(|part| part.walk(visit));
            }
            Int(_) | Str(_) | Var(_) | Global(_) | SizeOf(_) | Closure(_) | Outer(..) | Unknown => {
            }
        }
    }

    /// What a field or an element is a part of, at any depth.
    pub fn root(&self) -> &Expr {
        let mut place = self;
        while let ExprKind::Field(owner, _) | ExprKind::Index(owner, _) = &place.kind {
            place = owner;
        }
        place
    }

    pub fn without_casts(&self) -> &Expr {
        match &self.kind {
            ExprKind::Cast(inner) => inner.without_casts(),
            _ => self,
        }
    }
}
