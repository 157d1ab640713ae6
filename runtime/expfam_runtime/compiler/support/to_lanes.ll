; Transposes `count` rows of `size` numbers into `size` vectors. Spare lanes repeat the last row.
define void @main(ptr %rows, ptr %room, i64 %size, i64 %count) nounwind {
entry:
  %last = sub i64 %count, 1
  %lane.# = call i64 @llvm.smin(i64 #, i64 %last)
  %offset.# = mul i64 %lane.#, %size
  %row.# = getelementptr double, ptr %rows, i64 %offset.#
  br label %loop
loop:
  %j = phi i64 [0, %entry], [%next, %loop]
  %source.# = getelementptr double, ptr %row.#, i64 %j
  %value.# = load double, ptr %source.#
  %filled.0 = freeze $F poison
  %filled.^ = insertelement $F %filled.#, double %value.#, i64 #
  %target = getelementptr $F, ptr %room, i64 %j
  store $F %filled.$LANES, ptr %target, align 8
  %next = add i64 %j, 1
  %more = icmp slt i64 %next, %size
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
