; Transposes the first `count` lanes of `size` vectors into rows.
define void @main(ptr %rows, ptr %room, i64 %size, i64 %count) nounwind {
entry:
  br label %column
column:
  %j = phi i64 [0, %entry], [%j.next, %column.end]
  %vector = getelementptr $F, ptr %room, i64 %j
  %first = getelementptr double, ptr %rows, i64 %j
  br label %lane
lane:
  %i = phi i64 [0, %column], [%i.next, %lane]
  %source = getelementptr double, ptr %vector, i64 %i
  %value = load double, ptr %source
  %offset = mul i64 %i, %size
  %target = getelementptr double, ptr %first, i64 %offset
  store double %value, ptr %target
  %i.next = add i64 %i, 1
  %more.lanes = icmp slt i64 %i.next, %count
  br i1 %more.lanes, label %lane, label %column.end
column.end:
  %j.next = add i64 %j, 1
  %more.columns = icmp slt i64 %j.next, %size
  br i1 %more.columns, label %column, label %exit
exit:
  ret void
}
