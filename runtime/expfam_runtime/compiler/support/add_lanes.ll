; Adds the lanes of `size` sums to `totals`. Both hold the sums and then what they rounded away.
define void @main(ptr %totals, ptr %room, i64 %size) nounwind {
entry:
  %count = mul i64 %size, $LANES
  br label %test
test:
  %i = phi i64 [0, %entry], [%next, %lane]
  %more = icmp slt i64 %i, %count
  br i1 %more, label %lane, label %exit
lane:
  %j = udiv i64 %i, $LANES
  %high.at = getelementptr double, ptr %totals, i64 %j
  %low.at = getelementptr double, ptr %high.at, i64 %size
  %term.at = getelementptr double, ptr %room, i64 %i
  %rest.at = getelementptr double, ptr %term.at, i64 %count
  %high = load double, ptr %high.at
  %low = load double, ptr %low.at
  %term = load double, ptr %term.at
  %rest = load double, ptr %rest.at
  ; Knuth's two-sum
  %total = fadd double %high, %term
  %share = fsub double %total, %high
  %kept = fsub double %total, %share
  %lost.high = fsub double %high, %kept
  %lost.term = fsub double %term, %share
  %lost = fadd double %lost.high, %lost.term
  %small = fadd double %lost, %rest
  %low.new = fadd double %low, %small
  store double %total, ptr %high.at
  store double %low.new, ptr %low.at
  %next = add i64 %i, 1
  br label %test
exit:
  ret void
}
