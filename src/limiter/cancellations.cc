#include "limiter/cancellations.h"

#include <atomic>

#include "limiter/admin/calls.h"
#include "limiter/decide/records.h"
#include "store/tombstone.h"

namespace sluice::detail {

/// Leaves a tombstone as an id's record in one store.
class Cancellations::Burial : public std::enable_shared_from_this<Burial> {
 public:
  struct Report {
    bool returned_charges = false;
    /// Empty if the tombstone is there.
    std::string error;
  };

  Burial(Cancellations& owner, Backend& records, Record id, std::function<void(Report)> done)
      : owner_(owner), records_(records), id_(std::move(id)), done_(std::move(done)) {}

  void start() {
    records_.submit_in_background(
        tombstone_, [self = shared_from_this()](Result&& result) { self->on_recorded(result); });
  }

 private:
  /// Each round after the first needs a copy of the request to slip in while its record is erased.
  static constexpr int kMostRounds = 4;

  void on_recorded(const Result& result) {
    if (result.earlier ? is_tombstone(*result.earlier) : result.admitted) {
      done_(report_);
    } else if (!result.earlier) {
      fail(result.error);
    } else {
      owner_.returns_.give_back(
          *result.earlier, [self = shared_from_this()](auto answer) { self->on_returned(answer); });
    }
  }

  void on_returned(ChargeReturns::Answer answer) {
    if (answer == ChargeReturns::Answer::returned) report_.returned_charges = true;
    if (answer == ChargeReturns::Answer::store_unavailable) {
      fail("the request's charges could not all be returned");
    } else if (++rounds_ > kMostRounds) {
      fail("copies of the request keep arriving");
    } else {
      replace();
    }
  }

  /// The store runs the two steps in order, and Redis usually in one call.
  void replace() {
    const auto go_on = [self = shared_from_this()] {
      if (--self->awaited_ == 0) self->on_recorded(Result(self->recorded_));
    };
    // One more, so that a store that answers at once does not go on under the lock.
    awaited_ = 3;
    {
      const std::scoped_lock lock(owner_.replacing_);
      records_.submit_in_background(make_operation(erasing(id_)),
                                    [go_on](Result&& /*result*/) { go_on(); });
      records_.submit_in_background(tombstone_, [this, go_on](Result&& result) {
        recorded_ = std::move(result);
        go_on();
      });
    }
    go_on();
  }

  void fail(std::string_view error) {
    report_.error = error.empty() ? "the store did not answer" : error;
    done_(report_);
  }

  Cancellations& owner_;
  const KeepAlive alive_ = owner_.context_.keep_alive();
  Backend& records_;
  const Record id_;
  const OperationPtr tombstone_ = make_operation(Acquire{.id = id_, .admission = make_tombstone()});
  const std::function<void(Report)> done_;

  Report report_;
  int rounds_ = 0;
  std::atomic<int> awaited_ = 0;
  Result recorded_;
};

void Cancellations::cancel(std::string_view id, Limiter::StatusCallback done) {
  if (auto fault = find_fault(AcquireOptions().id(std::string(id)))) {
    done(call_status(Reason::invalid_request, std::move(*fault)));
    return;
  }
  using Report = Burial::Report;
  const auto answer = [done = std::move(done)](const Report& stored, const Report& local) {
    const std::string& error = stored.error.empty() ? local.error : stored.error;
    done(call_status(error.empty() ? Reason::ok : Reason::store_unavailable, {.message = error},
                     stored.returned_charges || local.returned_charges ? 1 : 0));
  };
  const Record record = id_record(context_.settings, id);
  // This instance's own records come second: a request that is under way when the store falls
  // silent is recorded there only after its timeout.
  const auto then = [this, record, answer](const Report& stored) {
    if (stored.error.empty() && !unrecorded_.execute(Peek{.id = record}).earlier) {
      answer(stored, {});
      return;
    }
    std::make_shared<Burial>(*this, unrecorded_, record, [answer, stored](const Report& local) {
      answer(stored, local);
    })->start();
  };
  std::make_shared<Burial>(*this, *context_.store, record, then)->start();
}

}  // namespace sluice::detail
