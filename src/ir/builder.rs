//! Assembles a [`Function`] block by block. Front ends share it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{
    Block, BlockId, Cfg, Expr, ExprKind, Function, Name, Signature, Span, Stmt, StmtKind,
    Terminator, Traits, Type, Var, VarId,
};

pub struct Builder {
    vars: Vec<Var>,
    blocks: Vec<Block>,
    current: BlockId,
    labels: FxHashMap<Name, BlockId>,
    pub opaque: Vec<Span>,
    pub nested: Vec<Rc<Function>>,
}

impl Builder {
    pub fn new() -> Builder {
        Builder {
            vars: Vec::new(),
            blocks: vec![Block::default()],
            current: 0,
            labels: FxHashMap::default(),
            opaque: Vec::new(),
            nested: Vec::new(),
        }
    }

    pub fn var(&mut self, name: Name, ty: Type, span: Span) -> VarId {
        self.vars.push(Var {
            name,
            in_memory: ty.is_aggregate(),
            ty,
            span,
        });
        VarId(self.vars.len() as u32 - 1)
    }

    pub fn temporary(&mut self, ty: Type, span: Span) -> Expr {
        let id = self.var(Name::default(), ty, span);
        self.use_of(id, span)
    }

    pub fn use_of(&self, id: VarId, span: Span) -> Expr {
        Expr::new(ExprKind::Var(id), self.vars[id.0 as usize].ty.clone(), span)
    }

    /// The address of a place. A variable that has one lives in memory.
    pub fn address(&mut self, place: Expr) -> Expr {
        let mut root = &place;
        while let ExprKind::Field(owner, _) = &root.kind {
            root = owner;
        }
        if let ExprKind::Var(id) = root.kind {
            self.vars[id.0 as usize].in_memory = true;
        }
        place.address()
    }

    pub fn block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        self.blocks.len() - 1
    }

    pub fn label(&mut self, name: &str) -> BlockId {
        if let Some(block) = self.labels.get(name) {
            return *block;
        }
        let block = self.block();
        self.labels.insert(name.into(), block);
        block
    }

    pub fn current(&self) -> BlockId {
        self.current
    }

    pub fn enter(&mut self, block: BlockId) {
        self.current = block;
    }

    /// Ends the current block with a jump to `block`, and goes on there.
    pub fn fall_into(&mut self, block: BlockId) {
        self.blocks[self.current].end = Terminator::Jump(block);
        self.current = block;
    }

    /// Ends the current block. What follows is unreachable until another block is entered.
    pub fn end(&mut self, end: Terminator) {
        self.blocks[self.current].end = match end {
            Terminator::Branch(condition, yes, no) => match condition.constant() {
                Some(value) => Terminator::Jump(if value != 0 { yes } else { no }),
                None => Terminator::Branch(condition, yes, no),
            },
            other => other,
        };
        self.current = self.block();
    }

    /// Enters a new block that may run between `from`'s statements and its end. Gives the block
    /// that it must lead back to.
    pub fn detour(&mut self, from: BlockId, span: Span) -> BlockId {
        let (side, back) = (self.block(), self.block());
        let fork = Terminator::Branch(Expr::unknown(Type::Unknown, span), side, back);
        self.blocks[back].end = std::mem::replace(&mut self.blocks[from].end, fork);
        self.current = side;
        back
    }

    pub fn jump(&mut self, to: BlockId) {
        self.end(Terminator::Jump(to));
    }

    pub fn push(&mut self, kind: StmtKind, span: Span) {
        self.blocks[self.current].stmts.push(Stmt { kind, span });
    }

    /// A function whose loops are too tangled is opaque as a whole.
    pub fn finish(mut self, name: Name, signature: Rc<Signature>, span: Span) -> Function {
        let closing = Span {
            start: span.end.saturating_sub(1),
            ..span
        };
        self.blocks[self.current].end = Terminator::Return(None, closing);
        let cfg = Cfg::of(&self.blocks);
        let is_tangled = cfg.is_none();
        let cfg = cfg.or_else(|| {
            self.opaque.push(span);
            self.blocks = vec![Block::default()];
            self.blocks[0].end = Terminator::Return(None, closing);
            Cfg::of(&self.blocks)
        });
        Function {
            name,
            span,
            signature,
            cfg: cfg.unwrap_or_default(),
            vars: self.vars,
            blocks: self.blocks,
            opaque: self.opaque,
            is_tangled,
            nested: self.nested,
            traits: Traits::default(),
        }
    }
}
