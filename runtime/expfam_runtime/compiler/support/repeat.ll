; Calls a routine on its own results, less the last, until the first is 0 in every lane.
define void @main(ptr %routine, ptr %inputs, ptr %results, i64 %returned, i64 %limit) nounwind {
entry:
  %count = sub i64 %returned, 1
  br label %turn
turn:
  %done = phi i64 [1, %entry], [%next, %test]
  call void %routine(ptr %inputs, ptr %results)
  br label %copy
copy:
  %j = phi i64 [0, %turn], [%j.next, %copy]
  %source = getelementptr $F, ptr %results, i64 %j
  %target = getelementptr $F, ptr %inputs, i64 %j
  %value = load $F, ptr %source, align 8
  store $F %value, ptr %target, align 8
  %j.next = add i64 %j, 1
  %more = icmp slt i64 %j.next, %count
  br i1 %more, label %copy, label %test
test:
  %numbers = load $F, ptr %results, align 8
  %lanes = fcmp une $F %numbers, zeroinitializer
  %going = call i1 @llvm.vector.reduce.or(<$LANES x i1> %lanes)
  %allowed = icmp slt i64 %done, %limit
  %again = and i1 %going, %allowed
  %next = add i64 %done, 1
  br i1 %again, label %turn, label %exit
exit:
  ret void
}
