; |W v|**2 for a lower triangle W of d columns, whose rows are padded with zeros to a multiple of four.
; Four rows at a time keep the multipliers busy.
define void @main(ptr %W, ptr %v, ptr %result, i64 %d) nounwind {
entry:
  br label %rows
rows:
  %i = phi i64 [0, %entry], [%i.next, %squares]
  %total.0 = phi $F [zeroinitializer, %entry], [%total.4, %squares]
  %i.next = add i64 %i, 4
  %end = call i64 @llvm.smin(i64 %i.next, i64 %d)
  %start = mul i64 %i, %d
  %row.0 = getelementptr double, ptr %W, i64 %start
  %row.1 = getelementptr double, ptr %row.0, i64 %d
  %row.2 = getelementptr double, ptr %row.1, i64 %d
  %row.3 = getelementptr double, ptr %row.2, i64 %d
  br label %column
column:
  %k = phi i64 [0, %rows], [%k.next, %column]
  %sum.# = phi $F [zeroinitializer, %rows], [%next.#, %column]
  %v.at = getelementptr $F, ptr %v, i64 %k
  %element = load $F, ptr %v.at, align 8
  %w.at.# = getelementptr double, ptr %row.#, i64 %k
  %w.# = load double, ptr %w.at.#
  %first.# = insertelement $F poison, double %w.#, i64 0
  %spread.# = shufflevector $F %first.#, $F poison, <$LANES x i32> zeroinitializer
  %next.# = call $F @llvm.fma($F %spread.#, $F %element, $F %sum.#)
  %k.next = add i64 %k, 1
  %more.columns = icmp slt i64 %k.next, %end
  br i1 %more.columns, label %column, label %squares
squares:
  %total.^ = call $F @llvm.fma($F %next.#, $F %next.#, $F %total.#)
  %more.rows = icmp slt i64 %i.next, %d
  br i1 %more.rows, label %rows, label %exit
exit:
  store $F %total.4, ptr %result, align 8
  ret void
}
