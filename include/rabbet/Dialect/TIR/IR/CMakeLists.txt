rabbet_dialect(TIR tir)
