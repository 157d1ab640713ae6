; Calls a routine if any lane of `mask` is not 0. The other lanes then repeat a chosen one, so that
; they cannot overflow. With no lane chosen, the results are 0.
define void @main(ptr %routine, ptr %inputs, ptr %results, i64 %count, i64 %returned, ptr %mask) nounwind {
entry:
  %numbers = load $F, ptr %mask, align 8
  %chosen = fcmp une $F %numbers, zeroinitializer
  %bits = bitcast <$LANES x i1> %chosen to i$LANES
  switch i$LANES %bits, label %some [i$LANES 0, label %clear  i$LANES -1, label %call]
some:
  %lane.narrow = call i$LANES @llvm.cttz(i$LANES %bits, i1 true)
  %lane = zext i$LANES %lane.narrow to i64
  br label %test
test:
  %j = phi i64 [0, %some], [%j.next, %fill]
  %more = icmp slt i64 %j, %count
  br i1 %more, label %fill, label %call
fill:
  %input.at = getelementptr $F, ptr %inputs, i64 %j
  %input = load $F, ptr %input.at, align 8
  %one.at = getelementptr double, ptr %input.at, i64 %lane
  %one = load double, ptr %one.at
  %one.1 = insertelement $F poison, double %one, i64 0
  %ones = shufflevector $F %one.1, $F poison, <$LANES x i32> zeroinitializer
  %filled = select <$LANES x i1> %chosen, $F %input, $F %ones
  store $F %filled, ptr %input.at, align 8
  %j.next = add i64 %j, 1
  br label %test
call:
  call void %routine(ptr %inputs, ptr %results)
  ; The last result says where the routine's assumptions fail, which counts in chosen lanes only.
  %last = sub i64 %returned, 1
  %surprise.at = getelementptr $F, ptr %results, i64 %last
  %surprise = load $F, ptr %surprise.at, align 8
  %own = fmul $F %surprise, %numbers
  store $F %own, ptr %surprise.at, align 8
  ret void
clear:
  %k = phi i64 [0, %entry], [%k.next, %clear]
  %result.at = getelementptr $F, ptr %results, i64 %k
  store $F zeroinitializer, ptr %result.at, align 8
  %k.next = add i64 %k, 1
  %more.results = icmp slt i64 %k.next, %returned
  br i1 %more.results, label %clear, label %exit
exit:
  ret void
}
